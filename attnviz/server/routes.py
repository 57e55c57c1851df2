"""The views' routes: `POST /attnviz/NAME` with JSON. An error reply is {"error": message}."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import cast

from anyio import to_thread
from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.responses import JSONResponse, Response

from attnviz.errors import InputError, ServerBusyError
from attnviz.plotting.arrays import PathArrays, to_bytes
from attnviz.plotting.block_types import PanelLayout, PanelReply
from attnviz.plotting.export import export_trace
from attnviz.plotting.selection import Selection
from attnviz.plotting.standalone_html import SavedPanel, to_html
from attnviz.plotting.trace_payload import serialize_path
from attnviz.plotting.trajectory import make_trajectory_chart
from attnviz.server.cache import TraceService
from attnviz.server.decode_route import DecodeRequest, handle_decode
from attnviz.server.lessons import Lesson
from attnviz.server.panels import PANELS
from attnviz.server.panels.context import Event, PanelContext, PanelRequest
from attnviz.server.scheduler import MAX_JOBS
from attnviz.server.static_routes import make_static_routes
from attnviz.server.worker_process import run_in_subprocess
from attnviz.trace.types import Request

BINARY = "application/octet-stream"


class NameRequest(BaseModel):
    name: str = Field("", max_length=80)


class SelectionRequest(NameRequest):
    """Selects a path. `name` is one of its arrays, or the suffix of an export."""

    request: Request
    selection: Selection
    index: tuple[int, ...] = ()


class ExportRequest(SelectionRequest):
    """An HTML file opens on the selection in `query`, and includes `open_panel`."""

    query: str = Field("", max_length=10_000)
    open_panel: PanelRequest | None = None


def make_router(service: TraceService, lessons: Mapping[str, Lesson]) -> APIRouter:
    router = APIRouter(prefix="/attnviz")

    def run_panel(body: PanelRequest) -> PanelReply:
        if body.panel not in PANELS:
            raise InputError(f"There is no view called {body.panel[:40]!r}.")
        with service.scheduler.start(body.job, body.ticket) as job:
            context = PanelContext(service, job, body, lessons)
            if not PANELS[body.panel].supports(context.model):
                raise InputError(f"{context.model.name} has no {body.panel} view. Choose another.")
            return PANELS[body.panel].render(context)

    def render_saved_panel(body: PanelRequest) -> SavedPanel:
        layout = run_panel(body.model_copy(update={"event": Event(), "job": ""}))
        if "body" not in layout:
            raise InputError(f"{body.panel} has no layout to save.")
        return SavedPanel(PANELS[body.panel].tab, body.panel, cast(PanelLayout, layout))

    @router.post("/decode")
    def decode(body: DecodeRequest) -> Response:
        return _serialize(handle_decode(service, body))

    @router.post("/part")
    def get_part(body: SelectionRequest) -> Response:
        with service.scheduler.start() as job:
            trace, selection = service.get_trace(body.request, job), body.selection
            path = selection.get_path(trace)
            if not body.name:
                return _serialize(serialize_path(trace, selection.result, path.choices[-1].node))
            if (array := PathArrays(trace, path).get(body.name)) is None:
                raise InputError(f"This trace has no array {body.name!r}. Decode again.")
            return Response(to_bytes(array.get_matrices(body.index)), media_type=BINARY)

    @router.post("/export")
    def export_file(body: ExportRequest) -> Response:
        panel = render_saved_panel(body.open_panel) if body.open_panel else None
        with service.scheduler.start() as job:
            trace = service.get_trace(body.request, job)
            job.acquire_slot(large=True)
            if body.name == ".html":
                content = to_html(trace, body.selection, body.query, panel)
            else:
                content = export_trace(trace, body.name, body.selection, run_in_subprocess)
            return Response(content, media_type=BINARY)

    @router.post("/panel")
    def render_panel(body: PanelRequest) -> Response:
        return _serialize(run_panel(body))

    @router.post("/lesson")
    def get_lesson(body: NameRequest) -> Response:
        if body.name not in lessons:
            raise InputError(f"There is no lesson {body.name!r}. Choose one in the Lessons tab.")
        return _serialize(lessons[body.name])

    @router.post("/progress")
    async def get_progress(body: NameRequest) -> Response:
        job = service.scheduler.find_job(body.name)
        return _serialize(job.progress if job else {})

    @router.post("/stop")
    async def stop_job(body: NameRequest) -> None:
        if job := service.scheduler.find_job(body.name):
            job.is_stopped = True

    @router.post("/chart")
    def get_trajectory_chart() -> Response:
        return _serialize(make_trajectory_chart())

    return router


def _serialize(value: object) -> Response:
    """FastAPI's own encoder walks a large payload in Python, which is several times slower."""
    return Response(to_json(value), media_type="application/json")


@asynccontextmanager
async def _enlarge_thread_pool(app: FastAPI) -> AsyncIterator[None]:
    """More threads than jobs, so that one is free to report that the server is busy."""
    to_thread.current_default_thread_limiter().total_tokens = MAX_JOBS + 16
    yield


async def _report_input_error(_: object, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 503 if isinstance(error, ServerBusyError) else 400)


async def _report_validation_error(_: object, error: RequestValidationError) -> Response:
    first_error = error.errors()[0]
    location = ".".join(map(str, first_error["loc"][1:]))[:80]
    return JSONResponse({"error": f"Bad request: {location}: {first_error['msg']}."}, 400)


def make_api(service: TraceService, lessons: Mapping[str, Lesson]) -> FastAPI:
    app = FastAPI(routes=make_static_routes(), openapi_url=None, lifespan=_enlarge_thread_pool)
    app.include_router(make_router(service, lessons))
    app.exception_handler(InputError)(_report_input_error)
    app.exception_handler(RequestValidationError)(_report_validation_error)
    return app
