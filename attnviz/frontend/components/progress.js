// A running job's status, its partial output, and the Stop button.

import { createButton, el } from "../lib/dom.js";

const PROGRESS_DELAY_MS = 300; // faster replies show no progress
const POLL_MS = 150;
const MAX_IDLE_POLLS = 40;

/**
 * @param {Server} server
 * @param {JobName} name
 * @param {(message: string) => void} showError
 * @param {(job: Api.JobProgress) => void} onJob
 */
export function createProgressView(server, name, showError, onJob = () => {}) {
  const [status, output, bar] = [el("b"), el("bdi"), el("progress", { max: "1", "aria-label": "Progress" })];
  const attributes = { class: "progress", "data-testid": name === "panel" ? "panel-progress" : "progress", hidden: "" };
  const element = el(
    "div",
    attributes,
    createButton("Stop", "Stop", () => server.stopJob(name)),
    status,
    bar,
    output,
  );
  let generation = 0;
  // Also after `end()`: navigation aborts the pending request before this event fires.
  addEventListener("pagehide", () => generation > 0 && server.stopJob(name));

  /** @param {number} pollGeneration @param {number} idlePollCount */
  async function poll(pollGeneration, idlePollCount) {
    if (pollGeneration !== generation) return;
    const job = await server.fetchProgress(name).catch((error) => showError(error.message));
    if (pollGeneration !== generation) return;
    element.hidden = !job?.status;
    if (!job || idlePollCount > MAX_IDLE_POLLS) return;
    status.textContent = job.status ?? "";
    output.textContent = job.output ?? "";
    bar.hidden = typeof job.share !== "number";
    bar.value = job.share ?? 0;
    onJob(job);
    // Poll less often while the job is queued, to reduce the server's load.
    setTimeout(
      poll,
      job.status?.startsWith("Waiting") ? 4 * POLL_MS : POLL_MS,
      pollGeneration,
      job.status ? 0 : idlePollCount + 1,
    );
  }

  return {
    element,
    start() {
      setTimeout(poll, PROGRESS_DELAY_MS, ++generation, 0);
    },
    end() {
      [generation, element.hidden] = [generation + 1, true];
    },
  };
}
