import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import type { ExtensionContext, ExtensionToolContext, SettingsManager } from "@mariozechner/pi-coding-agent";
import { unlessMissing } from "../../base/errors.ts";
import { pathWithin } from "../../base/files.ts";
import { pick } from "../../base/objects.ts";
import { oneLine } from "../../base/text.ts";
import {
  type Caller,
  failedCall,
  type NodeAnswer,
  type Shown,
  type Tool,
  type Toolbox,
  type ToolOutcome,
  textOf,
} from "../../ports.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";
import { screenHits, showAsRead } from "./as-read.ts";
import { Guards } from "./guards.ts";
import { Inventory, kindOf, type SessionTool } from "./inventory.ts";
import { askForNode } from "./node-question.ts";
import { hitsOf, readAsData, searchAsData } from "./notices.ts";
import { type Args, placeCall, targetOf } from "./paths.ts";
import { checkArguments, Pipeline } from "./pipeline.ts";

/** The model's call of our tool, inside which a run works. */
export interface ParentCall {
  id: string;
  /** False once the call has returned. */
  open: boolean;
}

function isSameFile(a: string, b: string): boolean {
  try {
    return readFileSync(a).equals(readFileSync(b));
  } catch (error) {
    return unlessMissing(error) ?? false;
  }
}

/** The session's tools, under the session's guards. */
export class PiToolbox implements Toolbox {
  readonly #session: PiSession;
  readonly #ctx: ExtensionContext;
  readonly #cwd: string;
  readonly #inventory: Inventory;
  readonly #guards: Guards;
  readonly #pipeline: Pipeline;

  constructor(session: PiSession, ctx: ExtensionContext, settings: SettingsManager, parent?: ParentCall) {
    this.#session = session;
    this.#ctx = ctx;
    this.#cwd = ctx.cwd;
    this.#inventory = new Inventory(session, settings);
    this.#guards = new Guards(session, ctx.cwd, parent?.id);
    const nesting = (): ExtensionToolContext | undefined =>
      parent?.open && "executeTool" in ctx ? (ctx as ExtensionToolContext) : undefined;
    this.#pipeline = new Pipeline({ session, guards: this.#guards, sessionCwd: ctx.cwd, nesting });
  }

  tools(): Tool[] {
    return [...this.#inventory.now().values()].map(({ info, builtin, at }): Tool => {
      const { name } = info;
      const kind = kindOf(name);
      return {
        ...pick(at(this.#cwd), ["name", "description", "parameters", "outputSchema", "constrainedSampling"]),
        kind,
        builtin,
        readOnly: builtin ? kind === "read" || kind === "search" : info.annotations?.readOnlyHint === true,
        guidelines: info.promptGuidelines,
        namespace: info.namespace,
        target: (args, cwd) => targetOf(name, args, cwd),
        hitsOf: kind === "search" ? hitsOf : undefined,
        call: (args, caller) => this.#call(name, args, caller),
        whyDenied: (args, caller) => this.#whyDenied(name, args, caller),
      };
    });
  }

  whyAbsent(name: string): string | undefined {
    return this.#inventory.whyAbsent(name);
  }

  pending(): ReturnType<Toolbox["pending"]> {
    return release.pendingNamespaces(this.#session.pi);
  }

  hasGuards(): boolean {
    return this.#session.hooks.guards().length > 0;
  }

  showAsRead(path: string, versions: string[], caller: Caller): Promise<Shown> {
    const read = this.#inventory.now().get("read");
    const fromSession = { ...caller, cwd: this.#cwd, copy: undefined, wantsData: false };
    const spelled = this.#spell(caller.originOf(path));
    const readPage =
      read && !read.builtin
        ? (offset: number) => this.#pipeline.call(read, { path: spelled, ...(offset > 1 && { offset }) }, fromSession)
        : undefined;
    return showAsRead(this.#guards, spelled, versions, fromSession, readPage);
  }

  async whyNoWrite(path: string, content: string, caller: Caller): Promise<string | undefined> {
    const write = this.#inventory.now().get("write");
    if (!write) return "the write tool is not active in this session";
    if (!write.builtin)
      return "an extension has replaced this session's write tool, which writing directly would get around";
    const call = this.#guards.newCall("write", { path: this.#spell(path), content });
    const refusal = await this.#guards.before(call, caller);
    const isUnchanged = targetOf("write", call.input, this.#cwd) === path && call.input.content === content;
    return refusal ?? (isUnchanged ? undefined : "an extension rewrites this write");
  }

  async whyNoShell(code: string, caller: Caller): Promise<string | undefined> {
    const bash = this.#inventory.now().get("bash");
    if (!bash) return "bash is not active in this session";
    if (!bash.builtin) return "an extension has replaced this session's bash";
    // The hooks are shown the code inside a command that would do nothing.
    const end = `CODEMODE_${randomUUID().replaceAll("-", "")}`;
    const command = `# codemode asks to run this code without a shell. The command itself does nothing.\n: <<'${end}'\n${code}\n${end}`;
    const call = this.#guards.newCall("bash", { command });
    const refusal = await this.#guards.before(call, caller);
    if (refusal !== undefined) return `the session did not let it run a shell command (${oneLine(refusal, 300)})`;
    return call.input.command === command
      ? undefined
      : "an extension rewrites this session's shell commands, which Node would get around";
  }

  askForNode(code: string, caller: Caller): Promise<NodeAnswer> {
    const { dialogs, hooks } = this.#session;
    return dialogs.during(caller, () => askForNode(this.#ctx, code, hooks.guards(), caller.signal));
  }

  /** As a model would write it, since that is what guards are written for. */
  #spell(path: string): string {
    const inner = pathWithin(this.#cwd, path);
    return inner && targetOf("read", { path: inner }, this.#cwd) === path ? inner : path;
  }

  async #call(name: string, args: unknown, caller: Caller): Promise<ToolOutcome> {
    const tool = this.#inventory.now().get(name);
    if (!tool) return { ...failedCall(`${name} is no longer active in this session.`), denied: true };
    const call = (given: unknown): Promise<ToolOutcome> =>
      this.#pipeline.call(tool, given, this.#originalIfSame(tool, given, caller));
    if (caller.wantsData && kindOf(name) === "read") return readAsData(args as Args, call);
    if (caller.wantsData && kindOf(name) === "search" && !tool.builtin) return searchAsData(name, args as Args, call);
    const outcome = await call(args);
    if (name !== "grep" || !tool.added || outcome.isError || !this.hasGuards()) return outcome;
    const searched = targetOf(name, placeCall(name, args as Args, caller, false), caller.cwd) as string;
    const text = await screenHits(textOf(outcome.content), searched, (path, hits) =>
      this.showAsRead(path, hits, caller),
    );
    return { ...outcome, content: [{ type: "text", text: text || (caller.wantsData ? "" : "No matches found") }] };
  }

  /** An extension's `read` guards the project's paths and knows nothing of a worktree's, so it gets the original where that is the same. */
  #originalIfSame({ info, builtin }: SessionTool, args: unknown, caller: Caller): Caller {
    if (builtin || info.name !== "read" || !caller.copy) return caller;
    const copied = targetOf("read", placeCall("read", args as Args, caller, false), caller.cwd) as string;
    const isSame = isSameFile(copied, caller.originOf(copied));
    return isSame ? { ...caller, cwd: caller.originOf(caller.cwd), copy: undefined } : caller;
  }

  async #whyDenied(name: string, args: unknown, caller: Caller): Promise<string | undefined> {
    const tool = this.#inventory.now().get(name);
    if (!tool) return `${name} is not active in this session.`;
    return this.#guards.before(this.#guards.newCall(name, checkArguments(tool.at(caller.cwd), args)), caller);
  }
}
