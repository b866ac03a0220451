// Everything that reaches past Pi's documented API. Tests pin each use, on both releases.
import { appendFileSync, existsSync } from "node:fs";
import type { Extension, ExtensionContext, ExtensionRunner } from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import type { Editor, TUI } from "@mariozechner/pi-tui";
import { DESCRIPTION } from "./description.ts";
import { TOOL_NAME } from "./names.ts";

interface SessionInternals {
  flushed: boolean;
  _rewriteFile?(): void;
  _persist(entry: unknown): void;
}

/**
 * Pi writes no session file before the first message, so a session of console runs alone would be lost on exit.
 * Until then it also scans all entries on each append, which takes quadratic time in a large run.
 */
export function writeSessionFile({ sessionManager }: ExtensionContext): void {
  const file = sessionManager.getSessionFile();
  const session = sessionManager as unknown as SessionInternals;
  if (!file || !session._rewriteFile) return;
  if (!existsSync(file) || !session.flushed) session._rewriteFile();
  session.flushed = true;
}

/** Makes the session write each later entry as it is appended. */
export function appendEntriesAtOnce({ sessionManager }: ExtensionContext): void {
  const file = sessionManager.getSessionFile();
  const session = sessionManager as unknown as SessionInternals;
  if (!file) return;
  session._persist = (entry) => {
    if (sessionManager.getSessionFile() === file) appendFileSync(file, `${JSON.stringify(entry)}\n`);
    else Object.getPrototypeOf(session)._persist.call(session, entry);
  };
}

/** Undefined while a dialog, an overlay or a completion list is waiting for the keyboard. */
export function editorWithKeyboard(tui: TUI): Partial<Editor> | undefined {
  const focused: Partial<Editor> | null =
    Reflect.get(tui, "getFocusedComponent")?.call(tui) ?? Reflect.get(tui, "focusedComponent");
  return focused?.getText && !focused.isShowingAutocomplete?.() ? focused : undefined;
}

const TOOL_EVENTS = ["tool_call", "tool_result"];
const RUNNER_METHODS = [
  "createContext",
  "emit",
  "emitToolCall",
  "emitToolResult",
  "emitBeforeProviderRequest",
  "hasHandlers",
];

/** Pi exports the runner's class and hides the session's instance. Reading `ctx.hasUI` calls a method on that instance. */
function findRunner(ctx: ExtensionContext): ExtensionRunner | undefined {
  const prototype: ExtensionRunner | undefined = agent.ExtensionRunner?.prototype;
  const hasUI = prototype?.hasUI;
  if (!prototype || !hasUI) return undefined;
  let found: ExtensionRunner | undefined;
  prototype.hasUI = function (this: ExtensionRunner) {
    found = this;
    return hasUI.call(this);
  };
  try {
    void ctx.hasUI;
  } finally {
    prototype.hasUI = hasUI;
  }
  return found;
}

/** A view of `base` with some fields replaced. The rest stay live, since a context's fields are getters. */
export function withFields<T extends object>(base: T, fields: Partial<T>): T {
  return Object.defineProperties(
    Object.defineProperties({}, Object.getOwnPropertyDescriptors(base)),
    Object.getOwnPropertyDescriptors(fields),
  ) as T;
}

/** The session's extension hooks. Pi's API reaches them only from inside a tool call, and only in the session's directory. */
export class Hooks {
  readonly #ctx: ExtensionContext;
  #found: ExtensionRunner | undefined;

  constructor(ctx: ExtensionContext) {
    this.#ctx = ctx;
  }

  /** Throws if this Pi hides it, since going on would go around the user's guards. */
  get runner(): ExtensionRunner {
    if (this.#found) return this.#found;
    const runner = findRunner(this.#ctx);
    const isWhole =
      runner &&
      RUNNER_METHODS.every((name) => typeof Reflect.get(runner, name) === "function") &&
      Array.isArray(Reflect.get(runner, "extensions"));
    if (!isWhole) {
      throw new Error(
        `Pi ${agent.VERSION} does not let pi-subagent-codemode reach the session's hooks, so it makes no tool call and no request. Update pi-subagent-codemode.`,
      );
    }
    this.#found = runner;
    return runner;
  }

  /** The runner, handing its hooks a context in which these fields describe our call instead of the parent's. */
  seenFrom(fields: Partial<ExtensionContext>): ExtensionRunner {
    const { runner } = this;
    return Object.create(runner, { createContext: { value: () => withFields(runner.createContext(), fields) } });
  }

  /** The paths of the extensions that have tool hooks, other than Pi's built-in ones and ours. */
  guards(): string[] {
    return (Reflect.get(this.runner, "extensions") as Extension[])
      .filter(({ handlers }) => TOOL_EVENTS.some((event) => handlers.get(event)?.length))
      .filter(
        ({ path, tools }) =>
          !path.startsWith("builtin:") && tools.get(TOOL_NAME)?.definition.description !== DESCRIPTION,
      )
      .map(({ path }) => path);
  }
}

const DIALOGS = ["select", "confirm", "input", "editor", "custom"] as const;
export type DialogName = (typeof DIALOGS)[number];
export type OpenDialog = (...args: unknown[]) => Promise<unknown>;

/** All extensions of a session share one `ui` object, so replacing its methods shows us their dialogs. Returns the undo. */
export function interceptDialogs(
  { ui }: ExtensionContext,
  intercept: (name: DialogName, args: unknown[], open: OpenDialog) => Promise<unknown>,
): () => void {
  const originals = Object.fromEntries(DIALOGS.map((name) => [name, ui[name] as OpenDialog]));
  for (const name of DIALOGS) {
    const open = (originals[name] as OpenDialog).bind(ui);
    Object.assign(ui, { [name]: (...args: unknown[]) => intercept(name, args, open) });
  }
  return () => void Object.assign(ui, originals);
}
