import { comparableName, findToolNamed, pendingNamespaceOf } from "@earendil-works/pi-codemode/names";
import { unlessAborted } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { nearest } from "../base/text.ts";
import type { ToolNames } from "../engine/protocol.ts";
import type { Tool, Toolbox } from "../ports.ts";
import type { Grant } from "./grant.ts";

const PENDING_WAIT_MS = 60_000;
const LISTED = 30;

/** Finds tools by name among those that a grant offers. Each tool checks its own authority again when it is called. */
export class OfferedTools {
  readonly #grant: Grant;
  readonly #extras: Tool[];
  #known: Tool[] | undefined;

  /** `extras` are our own, such as `classify`. A session's tool of the same name wins. */
  constructor(grant: Grant, extras: Tool[] = []) {
    this.#grant = grant;
    this.#extras = extras;
  }

  list(): Tool[] {
    const own = this.#grant.tools();
    this.#known = [...own, ...this.#extras.filter((extra) => !own.some(({ name }) => name === extra.name))];
    return this.#known;
  }

  pending(): ReturnType<Toolbox["pending"]> {
    return this.#grant.toolbox.pending();
  }

  names(): ToolNames {
    return {
      names: this.list().map(({ name }) => name),
      pending: this.pending().map(({ namespace }) => namespace.name),
    };
  }

  /** Waits a minute at most. Resolves to why the namespace's tools did not come, if they did not. */
  async waitFor(namespace: string, signal: AbortSignal): Promise<string | undefined> {
    const ready = this.pending().find((each) => each.namespace.name === namespace)?.ready ?? Promise.resolve();
    const late = AbortSignal.timeout(PENDING_WAIT_MS);
    const problem = await unlessAborted(unlessAborted(ready, late), signal).then(
      () => undefined,
      (error) =>
        `${namespace} ${late.aborted ? "is still connecting after a minute" : `failed to connect: ${messageOf(error)}`}`,
    );
    signal.throwIfAborted();
    return problem;
  }

  /** Finds a tool by any spelling, waiting for its server if need be. Throws with the reason and the choices. */
  async find(name: string, signal: AbortSignal): Promise<Tool> {
    const known = findToolNamed(this.#known ?? [], name) ?? findToolNamed(this.list(), name);
    if (known) return known;
    const server = pendingNamespaceOf(name, this.names().pending);
    const problem = server && (await this.waitFor(server, signal));
    const arrived = findToolNamed(this.list(), name);
    if (arrived) return arrived;
    throw new Error(`Tool "${name}" is not available: ${problem ?? this.whyMissing(name)}`);
  }

  whyMissing(name: string): string {
    const { toolbox, readOnly } = this.#grant;
    const names = this.list().map((tool) => tool.name);
    const meant = nearest(name, names);
    const choices = `Available: ${names.slice(0, LISTED).join(", ") || "none"}${names.length > LISTED ? ", … (search with api())" : ""}.`;
    if (comparableName(name) === "codemode") return `Snippets and children cannot start other snippets. ${choices}`;
    if (readOnly && findToolNamed(toolbox.tools(), name))
      return `readOnly is set in configs/codemode.json, and this tool is not read-only. ${choices}`;
    return `${toolbox.whyAbsent(name) ?? (meant ? `Did you mean ${meant}?` : "There is no such tool.")} ${choices}`;
  }
}
