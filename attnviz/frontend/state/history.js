// Synchronizes the URL and the session history with the displayed state.

import { toQuery } from "./link.js";

const RETRY_MS = 1000; // browsers rate-limit history updates, for example during key repeat

export function createAddressBar() {
  let [entry, timer, address] = ["", 0, location.href];
  const theme = new URLSearchParams(location.search).get("__theme");

  /** @param {string} query @param {boolean} push @param {string[]} undoLinks */
  function writeHistory(query, push, undoLinks) {
    clearTimeout(timer);
    if (location.search === query) return;
    timer = setTimeout(writeHistory, RETRY_MS, query, false, undoLinks);
    try {
      history[push ? "pushState" : "replaceState"]({ undoLinks }, "", query);
    } catch {
      // The timer retries.
    }
  }

  return {
    /** A change of request, tab, panel or lesson step pushes a history entry.
     * @param {import("./store.js").Entry} request @param {State} state */
    update({ link, undoLinks }, state) {
      const { tab, panel, lesson } = state;
      if (lesson?.isPending) return; // its first step is about to open
      const [before, selection] = [entry, toQuery(state)];
      if (theme) selection.set("__theme", theme);
      entry = JSON.stringify([link, tab, panel, lesson]);
      const query = [link, String(selection).replaceAll("%2C", ",")].filter(Boolean).join("&");
      address = new URL(`?${query}`, location.href).href;
      writeHistory(`?${query}`, before !== "" && before !== entry, undoLinks);
    },
    /** The URL of the displayed state, even while `location` lags behind it. */
    getAddress: () => address,
    /** Call after a navigation, so that the next update replaces the entry instead of pushing one. */
    resetEntry() {
      clearTimeout(timer);
      entry = "";
    },
  };
}
