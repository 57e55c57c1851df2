// The request store: the latest request, the displayed request, and their undo history.
//
// Actions run in order, each on the request that the one before produced, so fast clicks compose.
// Only the latest request's decode is shown.

/** A request as a link, with the earlier requests for its model and source.
 * @typedef {{link: string, undoLinks: string[]}} Entry */
/** @typedef {{selection?: SelectionPatch, withSelection?: boolean, undoLinks?: string[], values?: ControlValues}} DecodeOptions */

const MAX_UNDO_COUNT = 30;

/** @param {string} first @param {string} second */
function haveSameInput(first, second) {
  const [a, b] = [first, second].map((link) => new URLSearchParams(link));
  return ["model", "text"].every((key) => a.get(key) === b.get(key));
}

/** @param {Entry} entry @param {string} link @returns {Entry} */
function pushLink(entry, link) {
  if (link === entry.link) return entry;
  const undoLinks = haveSameInput(entry.link, link) ? [...entry.undoLinks, entry.link] : [];
  return { link, undoLinks: undoLinks.slice(-MAX_UNDO_COUNT) };
}

/** For a link that was opened with its edits, and so has no history. @param {string} link */
function removeLastEdit(link) {
  const parameters = link.split("&");
  const index = parameters.findLastIndex((parameter) => parameter.startsWith("edit="));
  return index < 0 ? link : parameters.toSpliced(index, 1).join("&");
}

/**
 * @param {(call: Api.DecodeRequest) => Promise<Api.DecodeReply>} requestDecode
 * @param {(reply: Api.DecodeReply, entry: Entry, options: DecodeOptions) => Promise<void>} onReply
 * @param {(error: Error) => void} onError
 */
export function createStore(requestDecode, onReply, onError) {
  /** @type {Entry} */
  let shown = { link: "", undoLinks: [] };
  let [latest, ticket, pendingCount] = [shown, 0, 0];
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /** Settles when `latest` is known. A control's request is derived by the server, as it decodes.
   * @type {Promise<unknown>} */
  let derivation = Promise.resolve();

  /** @param {() => unknown} action */
  function enqueue(action) {
    pendingCount++;
    queue = queue
      .then(action)
      .catch(onError)
      .finally(() => pendingCount--);
    return queue;
  }

  /** @param {Omit<Api.DecodeRequest, "ticket">} call @param {DecodeOptions} options */
  async function decode(call, options) {
    const [ownTicket, base] = [++ticket, latest];
    pendingCount++;
    try {
      /** @type {Api.DecodeReply} */
      const reply = await requestDecode({ ...call, ticket: ownTicket }).catch(({ message }) => ({ error: message }));
      if (ownTicket !== ticket) return;
      const { link } = reply;
      if (link) shown = options.undoLinks ? { link, undoLinks: options.undoLinks } : pushLink(base, link);
      latest = shown;
      await onReply(reply, shown, options);
    } finally {
      pendingCount--;
    }
  }

  /** @param {Entry} entry @param {SelectionPatch} selection */
  function openEntry(entry, selection) {
    latest = entry;
    decode({ action: "open", link: entry.link }, { selection, undoLinks: entry.undoLinks }).catch(onError);
  }

  return {
    isBusy: () => pendingCount > 0,
    /** Apply a control's changes to the latest request.
     * @param {Omit<Api.DecodeRequest, "ticket" | "link">} call @param {ControlValues} values */
    applyChanges: (call, values) =>
      enqueue(() => void (derivation = decode({ ...call, link: latest.link }, { values }).catch(onError))),
    /** Open a link with its own selection. @param {string} link @param {SelectionPatch} selection @param {string[]} [undoLinks] */
    followLink: (link, selection, undoLinks) =>
      enqueue(() => {
        derivation = decode({ action: "open", link }, { selection, undoLinks, withSelection: true }).catch(onError);
      }),
    /** `derive` gets the latest link, and may return an action that replaces it.
     * @param {(link: string) => Promise<Action | undefined>} derive */
    editRequest: (derive) =>
      enqueue(async () => {
        await derivation;
        const action = await derive(latest.link);
        if (action?.request !== undefined) openEntry(pushLink(latest, action.request), action.set ?? {});
      }),
    /** @param {SelectionPatch} selection */
    undo: (selection) =>
      enqueue(async () => {
        await derivation;
        const { link, undoLinks } = latest;
        openEntry({ link: undoLinks.at(-1) ?? removeLastEdit(link), undoLinks: undoLinks.slice(0, -1) }, selection);
      }),
  };
}
