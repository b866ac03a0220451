import type { Theme } from "@mariozechner/pi-coding-agent";
import { type Component, Input, type KeyId, matchesKey, truncateToWidth, visibleWidth } from "@mariozechner/pi-tui";
import { messageOf } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import type { Fleet, FleetRun, FleetScope } from "../../fleet/fleet.ts";
import { type Row, rowsOf } from "../../fleet/tree.ts";
import { isSettled, type RunRecord } from "../../store/records.ts";
import { fitLabel } from "../views/cells.ts";
import { flat, flow, prose } from "../views/lines.ts";
import { type Action, actionsFor, type Screen } from "./actions.ts";
import { layOut } from "./layout.ts";
import { listWindow } from "./list-window.ts";
import type { Operations } from "./operations.ts";
import { childPage, currentChild, type Line, type Page, runPage } from "./pages.ts";
import { Table } from "./rows.ts";

const FRAME_MS = 200;
const SCAN_MS = 1000;

export interface ViewSetup {
  fleet: Fleet;
  scope: FleetScope;
  /** Opens on this run, or on its child. */
  target?: Awaited<ReturnType<Fleet["find"]>>;
  theme: Theme;
  operations: Operations;
  height(): number;
  redraw(): void;
  close(resume?: RunRecord): void;
}

/** The fleet's list, and the pages above it. Only the lines in view are drawn. */
export class FleetView implements Component, Screen {
  focused = false;
  readonly #setup: ViewSetup;
  readonly #filter = new Input();
  /** Whether each run is unfolded, by its id. */
  readonly #unfolded = new Map<string, boolean>();
  /** The open pages, of which the last is shown. `top` is a page's first line in view, and infinite while it follows its end. */
  readonly #pages: { page: Page; top: number; maxTop: number }[] = [];
  readonly #timer: NodeJS.Timeout;
  #scope: FleetScope | FleetRun;
  #rows: Row[] = [];
  #selected = { key: "", index: 0 };
  #top = 0;
  /** How many lines the last frame had between its head and its footer. */
  #room = 1;
  #message = "";
  #question: { prompt: string; input: Input; answered(text: string): string } | undefined;
  #scannedAt = 0;
  #scanning = false;
  #reading = false;

  constructor(setup: ViewSetup) {
    this.#setup = setup;
    const { target } = setup;
    this.#scope = target?.run ?? setup.scope;
    if (target?.child) this.#enter({ key: target.child.runId, depth: 1, ...target });
    this.#timer = setInterval(() => this.#tick(), FRAME_MS);
    this.#tick();
  }

  dispose(): void {
    clearInterval(this.#timer);
  }

  invalidate(): void {}

  open(page: Page): void {
    const follows = page.kind === "child" && currentChild(page.row)?.status === "running";
    this.#pages.push({ page, top: follows ? Number.POSITIVE_INFINITY : 0, maxTop: 0 });
    this.#tick();
  }

  tell(message: string): void {
    this.#message = message;
    this.#setup.redraw();
  }

  ask(prompt: string, answered: (text: string) => string): void {
    this.#question = { prompt, answered, input: new Input() };
  }

  close(resume?: RunRecord): void {
    this.#setup.close(resume);
  }

  get operations(): Operations {
    return this.#setup.operations;
  }

  handleInput(data: string): void {
    const is = (key: KeyId): boolean => matchesKey(data, key);
    const question = this.#question;
    this.#message = "";
    if (question && !is("enter") && !is("escape")) question.input.handleInput(data);
    else if (question) {
      const text = question.input.getValue().trim();
      if (is("enter") && text !== "") this.#message = question.answered(text);
      this.#question = undefined;
    } else {
      this.#rebuild();
      const action = this.#actions().find(({ key }) => is(key));
      if (action) action.run().then((said) => this.tell(said ?? ""), this.#fail);
      else this.#navigate(is, data);
    }
    this.#setup.redraw();
  }

  render(width: number): string[] {
    const { theme, height, fleet } = this.#setup;
    const shown = this.#pages.at(-1);
    if (!shown) this.#rebuild();
    const footer = this.#footer(width);
    const scope =
      typeof this.#scope === "string" ? { session: "this session", all: "all runs" }[this.#scope] : "one run";
    const filter = this.#filter.getValue();
    const table = shown ? undefined : new Table(layOut(this.#rows, width, this.#scope === "all"), theme);
    const remarks = [
      scope,
      filter && `filter: ${filter}`,
      fleet.damaged.size > 0 && `${plural(fleet.damaged.size, "damaged record")} skipped`,
      ...(table?.layout.remarks ?? []),
    ];
    const about = shown ? fitLabel(shown.page.title, width - 6) : flat(remarks.filter(Boolean).join(" · "));
    const title = `${theme.fg("accent", theme.bold("Fleet"))} ${theme.fg("muted", about)}`;
    const head = [title, theme.fg("border", "─".repeat(width)), ...(table ? [table.header()] : [])];
    this.#room = Math.max(1, height() - head.length - footer.length);

    let body: Line[] = [];
    if (shown) {
      const lines = shown.page.lines(width, theme);
      shown.maxTop = Math.max(0, lines.length - this.#room);
      body = lines.slice(Math.min(shown.top, shown.maxTop)).slice(0, this.#room);
    } else if (table) body = this.#listLines(table, width);
    const blank: string[] = Array(Math.max(0, this.#room - body.length)).fill("");
    return [...head, ...body, ...blank, ...footer].map((line) => {
      const text = typeof line === "string" ? line : line();
      const spare = width - visibleWidth(text);
      return spare >= 0 ? text + " ".repeat(spare) : truncateToWidth(text, width, "…", true);
    });
  }

  readonly #fail = (error: unknown): void => this.tell(messageOf(error));

  #tick(): void {
    const { fleet, redraw } = this.#setup;
    const page = this.#pages.at(-1)?.page;
    if (page?.refresh && !this.#reading) {
      this.#reading = true;
      page
        .refresh()
        .catch(this.#fail)
        .finally(() => {
          this.#reading = false;
          redraw();
        });
    }
    if (!this.#scanning && Date.now() - this.#scannedAt > SCAN_MS) {
      this.#scanning = true;
      const scan =
        typeof this.#scope === "string" ? fleet.scan(this.#scope, redraw) : fleet.find(this.#scope.record.id);
      scan.catch(this.#fail).finally(() => {
        this.#scanning = false;
        this.#scannedAt = Date.now();
        redraw();
      });
    }
    redraw();
  }

  readonly #isOpen = ({ record }: FleetRun): boolean => {
    // Remembered, so that a run does not fold up under the cursor when it ends.
    if (this.#scope === "all" && !isSettled(record) && !this.#unfolded.has(record.id))
      this.#unfolded.set(record.id, true);
    return this.#unfolded.get(record.id) ?? this.#scope !== "all";
  };

  /** The selection follows its row, wherever that moves. */
  #rebuild(): void {
    const runs = typeof this.#scope === "string" ? this.#setup.fleet.list(this.#scope) : [this.#scope];
    this.#rows = rowsOf(runs, this.#filter.getValue(), this.#isOpen);
    const { key, index } = this.#selected;
    const found = this.#rows[index]?.key === key ? index : this.#rows.findIndex((row) => row.key === key);
    if (key !== "") this.#select(found >= 0 ? found : index);
  }

  #select(wanted: number): void {
    const index = Math.max(0, Math.min(this.#rows.length - 1, wanted));
    this.#selected = { index, key: this.#rows[index]?.key ?? "" };
  }

  #listLines(table: Table, width: number): string[] {
    const { theme } = this.#setup;
    if (this.#rows.length === 0) {
      const empty = this.#filter.getValue()
        ? "Nothing matches."
        : this.#scannedAt === 0
          ? "Reading…"
          : this.#scope === "all"
            ? "No runs yet."
            : "No runs in this session. Tab shows all.";
      return prose(empty, width, theme, "muted").slice(0, this.#room);
    }
    const { lines, top } = listWindow(
      this.#rows,
      { top: this.#top, selected: this.#selected.index, room: this.#room },
      {
        row: (row, selected) => table.lines(row, selected, this.#isOpen(row.run)),
        divider: (text) => theme.fg("dim", `── ${text} `.padEnd(width, "─")),
      },
    );
    this.#top = top;
    return lines;
  }

  #row(): Row | undefined {
    return this.#pages.at(-1)?.page.row ?? this.#rows[this.#selected.index];
  }

  #actions(): Action[] {
    const row = this.#row();
    return row ? actionsFor(this.#setup.fleet, row, this.#pages.at(-1)?.page, this) : [];
  }

  #footer(width: number): string[] {
    const { theme, fleet, height } = this.#setup;
    const rule = theme.fg("border", "─".repeat(width));
    if (this.#question) {
      const { prompt, input } = this.#question;
      input.focused = this.focused;
      return [rule, theme.fg("accent", prompt) + theme.fg("dim", "enter sends, esc drops it"), ...input.render(width)];
    }
    const record = this.#row()?.run.record;
    const foreign =
      record && !isSettled(record) && !fleet.live(record.id)
        ? `Read-only: this run belongs to process ${record.hostPid}.`
        : "";
    const moves =
      this.#pages.length > 0
        ? ["↑↓ scroll", "esc back"]
        : ["enter open", "←→ fold", "tab scope", "type to filter", "esc close"];
    const hints = [...this.#actions().map(({ key, label }) => `${key.replace("ctrl+", "^")} ${label}`), ...moves];
    const keys = flow(hints, "  ", width).map((line) => theme.fg("dim", line));
    const asking =
      fleet.list("session").some((run) => run.record.asking) &&
      "A question is waiting for you. Close this view to answer it.";
    const said = asking || this.#message || foreign || [...fleet.problems].at(-1);
    return [rule, ...(said ? prose(said, width, theme, "warning").slice(0, 3) : []), ...keys].slice(
      0,
      Math.max(2, Math.floor(height() / 2)),
    );
  }

  #enter(row: Row): void {
    this.open(row.child ? childPage(this.#setup.fleet, row, row.child) : runPage(row));
  }

  #navigate(is: (key: KeyId) => boolean, data: string): void {
    const far = Number.MAX_SAFE_INTEGER;
    const steps = { up: -1, down: 1, pageUp: -this.#room, pageDown: this.#room, home: -far, end: far };
    const step = Object.entries(steps).find(([key]) => is(key as KeyId))?.[1];
    const shown = this.#pages.at(-1);
    const row = this.#row();
    if (is("ctrl+c")) this.#setup.close();
    else if (shown) {
      const wanted = Math.min(shown.top, shown.maxTop) + (step ?? 0);
      if (step) shown.top = wanted >= shown.maxTop && step > 0 ? Number.POSITIVE_INFINITY : Math.max(0, wanted);
      else if (is("escape")) this.#pages.pop();
      else if (is("enter")) shown.page.whole = !shown.page.whole;
    } else if (step) this.#select(this.#selected.index + step);
    else if (is("escape") && this.#filter.getValue() === "") this.#setup.close();
    else if (is("escape")) this.#filter.setValue("");
    else if (is("tab")) {
      this.#scope = this.#scope === "all" ? "session" : "all";
      this.#scannedAt = 0;
      this.#tick();
    } else if (is("enter")) row && this.#enter(row);
    else if (is("left") || is("right")) {
      if (row) this.#unfolded.set(row.run.record.id, is("right"));
      if (row && is("left")) this.#selected.key = row.run.record.id;
    } else this.#filter.handleInput(data);
  }
}
