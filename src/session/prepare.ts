import { dirname } from "node:path";
import { parseCodemodeSource } from "@earendil-works/pi-codemode/source";
import { unlessAborted } from "../base/abort.ts";
import { oneLine } from "../base/text.ts";
import type { RunServices } from "../children/child.ts";
import { compile } from "../compile/compile.ts";
import type { Compiled } from "../compile/compiled.ts";
import { needsNode } from "../compile/needs-node.ts";
import { type Shape, shapeSnippet, unfence } from "../compile/shape.ts";
import { workflowArgs } from "../compile/workflow-script.ts";
import type { ThreadKind } from "../engine/channel.ts";
import type { EngineName, Start } from "../engine/protocol.ts";
import { type Bindings, pinBindings } from "./console-values.ts";
import { shownForConsent } from "./node-consent.ts";
import type { RunRequest } from "./run-request.ts";

/** What the `// @options` line asks for. */
interface SourceOptions {
  timeoutMs?: number;
  maxOutputTokens?: number;
}

export interface Prepared extends SourceOptions {
  compiled: Compiled;
  thread: ThreadKind;
  start: Start;
  bindings: Bindings | undefined;
}

/** Throws a SourceError for bad syntax. */
export function readSnippet(code: string): SourceOptions & { shape: Shape } {
  const bare = unfence(code.replace(/^\uFEFF/, ""));
  if (bare.trim() === "") throw new Error("The snippet is empty.");
  // The options line is a comment to the parser, so only its values are taken from here.
  const { options } = parseCodemodeSource(bare.trimStart());
  return { shape: shapeSnippet(bare), ...options };
}

/** Throws if the snippet needs Node and may not have it. */
async function engineFor(shape: Shape, { calls, state }: RunServices): Promise<EngineName> {
  const need = needsNode(shape);
  if (!need) return "sandbox";
  const { grant } = calls;
  const shown = await shownForConsent(state.run, shape);
  const refusal = await unlessAborted(grant.whyNoNode(shown, calls.caller(grant.revoked)), grant.revoked);
  if (refusal === undefined) return "node";
  throw new Error(
    `Refused before it started: the snippet ${need}, which needs Node, and ${refusal}. ` +
      (state.run.file
        ? "The user can run it with /cx."
        : "Use plain JavaScript with the injected globals instead: tools.read, tools.write and tools.bash for files and commands, spawn for children, z for schemas."),
  );
}

/** Takes a run's code as far as a program for a thread. Throws if it is wrong or refused. */
export async function prepare(request: RunRequest, services: RunServices): Promise<Prepared> {
  const { run } = services.state;
  const { shape, timeoutMs, maxOutputTokens } = readSnippet(run.code);
  const bindings = request.bindings && pinBindings(run, request.bindings(), shape.free.keys());
  const workflowScript = shape.meta && { args: workflowArgs(run.args ?? []) };
  if (shape.meta?.name && request.source && !request.label) run.label = oneLine(shape.meta.name, 80);
  const inConsole = services.calls.grant.by === "user" && !workflowScript;
  const thread = inConsole ? "console" : await engineFor(shape, services);
  run.engine = thread === "sandbox" ? "sandbox" : "node";
  const directory = run.file ? dirname(run.file) : run.cwd;
  const compiled = await compile(shape, directory);
  const { id: runId, cwd, args = [], stdin } = run;
  const start: Start = {
    type: "start",
    program: compiled.program,
    cwd,
    directory,
    runId,
    args,
    stdin,
    workflowScript,
    bindings: bindings?.names,
  };
  return { compiled, thread, start, bindings, timeoutMs, maxOutputTokens };
}
