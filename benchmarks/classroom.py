"""A class on one machine: `python -m benchmarks.classroom`. The visitors share its processors.

Each visitor sends what the page sends for Decode: luong-en-es, beam 4, a sentence of their own.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Iterable
from contextlib import AsyncExitStack
from random import Random
from urllib.parse import urlencode

import httpx
import numpy as np
import psutil
import typer

from attnviz.server.scheduler import BUSY_MESSAGE
from benchmarks.browser import build_app_command, find_free_port, launch_chromium, run_server
from benchmarks.timing import T5, generate_sentence, generate_text, print_header, print_row

MODEL = "luong-en-es"
Measurement = tuple[str, float]  # "ok", "busy" or an error message; and the latency in seconds


class LoadTest:
    def __init__(self, clients: list[httpx.AsyncClient], server: int) -> None:
        self.clients, self.server = clients, psutil.Process(server)
        self.random, self.used_texts = Random(2), {""}

    async def decode(self, client_index: int, model: str = MODEL, text: str = "") -> Measurement:
        while text in self.used_texts:  # so that nothing comes from the cache
            text = generate_sentence(self.random)
        self.used_texts.add(text)
        link = urlencode({"model": model, "strategy": "beam:width=4"})
        body = {
            "job": f"visitor {client_index}",
            "action": "submit",
            "link": link,
            "offered": model,
        }
        start = time.perf_counter()
        response = await self.clients[client_index].post(
            "attnviz/decode", json=body | {"changes": {"text": text}}
        )
        seconds = time.perf_counter() - start
        if not response.is_success:
            return f"HTTP {response.status_code}", seconds
        reply = response.json()
        if "error" in reply:
            return "busy" if reply["error"] == BUSY_MESSAGE else reply["error"], seconds
        return "ok" if reply["trace"]["request"]["text"] == text else "another's result", seconds

    async def send_bursts(self, client_count: int, rounds: int) -> list[Measurement]:
        bursts = [
            await asyncio.gather(*map(self.decode, range(client_count))) for _ in range(rounds)
        ]
        return [measurement for burst in bursts for measurement in burst]

    async def send_paced(
        self, client_count: int, interval: float, rounds: int
    ) -> list[Measurement]:
        """Each visitor clicks at a random moment in every `interval` seconds."""

        async def click(client_index: int, round_index: int) -> Measurement:
            await asyncio.sleep((round_index + self.random.random()) * interval)
            return await self.decode(client_index)

        return await asyncio.gather(
            *(click(v, t) for v in range(client_count) for t in range(rounds))
        )

    async def load_page(self, client_index: int, paths: Iterable[str]) -> Measurement:
        start = time.perf_counter()
        for path in paths:
            async with self.clients[client_index].stream("GET", path) as response:
                response.raise_for_status()
                async for _ in response.aiter_raw():
                    pass
        return (await self.decode(client_index))[0], time.perf_counter() - start

    async def print_results(self, name: str, scenario: Awaitable[list[Measurement]]) -> None:
        measurements = await scenario
        latencies = [1000 * seconds for outcome, seconds in measurements if outcome == "ok"]
        outcomes = ", ".join(
            f"{n:,} {key}" for key, n in Counter(a[0] for a in measurements).items()
        )
        times = (f"{each:,.0f}" for each in np.percentile(latencies, [50, 95]))
        print_row(name, outcomes, *times, f"{self.server.memory_info().rss / 1e6:,.0f}")


async def run_scenarios(address: str, server: int, paths: list[str], requests: int) -> None:
    async with AsyncExitStack() as stack:
        new_clients = (
            httpx.AsyncClient(base_url=address, timeout=120, verify=False) for _ in range(301)
        )
        clients = [await stack.enter_async_context(client) for client in new_clients]
        load_test = LoadTest(clients, server)
        print_header("visitors", "answers", "median, ms", "95%, ms", "server, MB")
        loads = asyncio.gather(
            *(load_test.load_page(client_index, paths) for client_index in range(30))
        )
        await load_test.print_results("30 first page loads at once, to the first result", loads)
        for part in range(1, 6):
            name = f"30 at once, to request {part * requests // 5:,}"
            await load_test.print_results(name, load_test.send_bursts(30, -(-requests // 150)))
        await load_test.print_results("300 at once", load_test.send_bursts(300, 1))
        await load_test.print_results("30 at once, just after", load_test.send_bursts(30, 1))
        await load_test.print_results(
            "300, each clicking every 15 s", load_test.send_paced(300, 15, 2)
        )
        await load_test.decode(300, T5, generate_text(T5, load_test.random))
        await load_test.print_results("30, each clicking every 3 s", load_test.send_paced(30, 3, 4))

        async def summarise() -> None:
            while True:
                await load_test.decode(300, T5, generate_text(T5, load_test.random, large=True))

        summary_task = asyncio.create_task(summarise())
        await load_test.print_results(
            "the same, beside t5-small summaries", load_test.send_paced(30, 3, 4)
        )
        summary_task.cancel()


def main(requests: int = 5000) -> None:
    port, paths = find_free_port(), list[str]()
    address = f"http://127.0.0.1:{port}/"
    with run_server(build_app_command(port), port) as server:
        with launch_chromium() as browser:  # to record the requests of a first page load
            page = browser.new_page()
            page.on("request", lambda r: paths.append(r.url) if r.method == "GET" else None)
            page.goto(address)
            page.wait_for_selector(".js-plotly-plot")
        asyncio.run(
            run_scenarios(address, server, [p for p in paths if p.startswith(address)], requests)
        )


if __name__ == "__main__":
    typer.run(main)
