// The browser's own types. Those in the namespace `Api` are generated from Python by `make types`.

/** One matrix of an array. The index fixes all but the last two axes. */
type ArraySlice = [packed: Api.PackedArray, index: number[]];
type Trace = Api.TracePayload & { canUndo?: boolean };
type Action = Omit<Api.Action, "upload"> & { upload?: Api.Upload[] | null };
type Dispatch = (action: Action) => void;

/** Fetches what `Api.TracePayload` omits. Every method rejects with a message for the user. */
interface DataSource {
  fetchPath(request: Api.Request, result: number, node: number): Promise<Api.Path>;
  fetchArray(
    request: Api.Request,
    location: Api.ArrayLocation,
    index: number[],
  ): Promise<{ data: Uint8Array; isComplete?: boolean }>;
  fetchChart(): Promise<Api.VegaSpec>;
  /** Defines the global `vegaEmbed`. */
  loadVega(): Promise<unknown>;
  fetchPanel(name: string, state: State, event?: Api.PanelEvent): Promise<Api.PanelLayout>;
  /** Null in a standalone file. */
  server: Server | null;
}

type JobName = "decode" | "panel" | "event";

interface Server {
  /** Derive a request from the latest link, and decode it without changing the selection. */
  editRequest(derive: (link: string) => Promise<Action | undefined>): Promise<unknown>;
  undo(selection: SelectionPatch): void;
  getAddress(): string;
  /** Decode a link, and apply the selection in its query. */
  followLink(link: string, selection: SelectionPatch): void;
  /** The event applies to the `latest` link, whose result may not be displayed yet. */
  sendEvent(name: string, state: State, event: Api.PanelEvent, latest: string): Promise<Partial<Api.EventReply>>;
  exportFile(suffix: string, state: State): Promise<Blob>;
  fetchLesson(name: string): Promise<Api.Lesson>;
  fetchProgress(job: JobName): Promise<Api.JobProgress>;
  stopJob(job: JobName): void;
}

interface LessonPosition {
  name: string;
  step: number;
  answer: number | null;
  /** The step's link has not been opened yet. */
  isPending?: boolean;
}

type ControlValues = Record<string, unknown>;
type Head = [layer: number, head: number];
type Unit = "pieces" | "words" | "sentences";

/** The state that persists across traces. All but `uploads` is serialized to the page's link. */
interface ViewSelection {
  step: number;
  tab: string;
  /** The open panel of the tab, or "" for its first. */
  panel: string;
  kind: Api.AttentionKind;
  /** Null for the model's default alignment. */
  head: Head | null;
  unit: Unit;
  /** Whether the true alignment is overlaid. */
  truth: boolean;
  /** The layer whose states are shown, counted back from the last. */
  depth: number;
  compare: string;
  /** An article is shaded by one "step", or by "all". */
  shade: string;
  options: Record<string, string>;
  /** One table, or two parallel files. */
  uploads: Record<string, Api.Upload[] | null>; // by panel
  lesson: LessonPosition | null;
}
type SelectionPatch = Partial<ViewSelection> & { result?: number; node?: number };

interface State extends ViewSelection {
  trace: Trace;
  result: number;
  path: Api.Path;
  playing: boolean;
  hover: { side: "source" | "output"; index: number } | null;
  /** Incremented when the size or the theme changes. */
  layoutVersion: number;
}

type HasChanged = (...keys: (keyof State)[]) => boolean;
interface View {
  element: HTMLElement;
  draw(state: State, hasChanged: HasChanged): void;
}
interface Actions {
  setState(patch: Partial<State>): void;
  selectPath(result: number, node: number): void;
  dispatch: Dispatch;
  /** Send an event to a panel, and dispatch the returned action. */
  sendEvent(panel: string, event: Api.PanelEvent): Promise<void>;
  showError(message: string): void;
  dataSource: DataSource;
}

declare const Plotly: any;
declare const vegaEmbed: any;
