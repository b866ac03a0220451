import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import type { Session } from "../session/session.ts";
import type { Background } from "./background/background.ts";
import type { Dialogs } from "./dialogs.ts";
import type { Hooks } from "./internals.ts";
import type { ToolDetails } from "./views/status.ts";

/** What the tool, the console and the commands share in one Pi session. */
export interface PiSession {
  pi: ExtensionAPI;
  core: Session;
  background: Background;
  hooks: Hooks;
  dialogs: Dialogs;
  /** Pi made a real decision on the project's trust when the session began. */
  trustAsked: boolean;
  /** Fires when the session is replaced, reloaded or quit. Its contexts then go stale. */
  closed: AbortSignal;
  /** The console's unfinished runs, for its widget and for Esc. */
  consoleRuns: Map<AbortController, { typed: string; progress?: ToolDetails }>;
  /** Present while that widget shows. */
  widget?: { redraw(): void; remove(): void };
  /** The line that Pi's footer shows now. */
  footer?: string;
  /** The text that was piped into `pi -p` before a command of ours. */
  stdin?: string;
  fleetOpen?: boolean;
}
