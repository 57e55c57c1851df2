// The client of `server/routes.py`.

import { toQuery } from "../state/link.js";
import { getPanelName, serializeSelection } from "../state/selection.js";

/** The prefix of this page's job names. It is random, so that no other client can poll or stop them. */
export const PAGE_ID = crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @param {string} route @param {Api.Payloads["requests"]} body */
async function post(route, body) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(body), keepalive: route === "stop" };
  const response = await fetch(new URL(`../../${route}`, import.meta.url), options).catch(() => null);
  if (response?.ok) return response;
  const errorBody = await response?.json().catch(() => null);
  throw new Error(errorBody?.error ?? "The server did not answer. Check that it is running, and try again.");
}

/** @param {string} route @param {Api.Payloads["requests"]} body */
const fetchJson = async (route, body) => (await post(route, body)).json();
const getJobName = (/** @type {JobName} */ job) => (job === "decode" ? PAGE_ID : `${PAGE_ID} ${job}`);

/** @param {Api.DecodeRequest} body @returns {Promise<Api.DecodeReply>} */
export const requestDecode = (body) => fetchJson("decode", { ...body, job: getJobName("decode") });

/** @param {Pick<Server, "editRequest" | "undo" | "followLink" | "getAddress">} links
 * @returns {DataSource & {server: Server}} */
export function createServerDataSource(links) {
  let ticket = 0;

  /** @param {string} panel @param {State} state @param {Api.PanelEvent} [event] @param {string} [latest]
   * @returns {Api.PanelRequest} */
  function makePanelRequest(panel, state, event, latest) {
    const { trace, step, options, uploads } = state;
    return {
      panel,
      request: trace.request,
      selection: serializeSelection(state),
      step,
      options,
      event,
      latest,
      upload: /** @type {Api.PanelRequest["upload"]} */ (uploads[panel] ?? null),
      job: getJobName(latest === undefined ? "panel" : "event"),
      ticket: ++ticket,
    };
  }

  /** @param {Parameters<typeof makePanelRequest>} parameters */
  const requestPanel = (...parameters) => fetchJson("panel", makePanelRequest(...parameters));

  /** An HTML file opens on the selection and the panel of `state`. @param {string} name @param {State} state */
  async function exportFile(name, state) {
    const panelName = getPanelName(state);
    /** @type {Api.ExportRequest} */
    const body = {
      name,
      request: state.trace.request,
      selection: serializeSelection(state),
      query: String(toQuery({ ...state, options: {}, lesson: null, panel: "" })),
      open_panel: panelName && name === ".html" ? makePanelRequest(panelName, state) : null,
    };
    return (await post("export", body)).blob();
  }

  return {
    fetchPath: (request, result, node) => fetchJson("part", { request, selection: { result, node } }),
    async fetchArray(request, { name, ...selection }, index) {
      const response = await post("part", { request, selection, name, index });
      return { data: new Uint8Array(await response.arrayBuffer()) };
    },
    fetchChart: () => fetchJson("chart", {}),
    loadVega: () => import(new URL("../vega.js", import.meta.url).href),
    fetchPanel: requestPanel,
    server: {
      ...links,
      sendEvent: requestPanel,
      fetchLesson: (name) => fetchJson("lesson", { name }),
      fetchProgress: (job) => fetchJson("progress", { name: getJobName(job) }),
      stopJob: (job) => void fetchJson("stop", { name: getJobName(job) }).catch(() => {}),
      exportFile,
    },
  };
}
