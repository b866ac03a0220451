import type { Config } from "../config/settings.ts";
import type { Caller, Shown, Tool, Toolbox } from "../ports.ts";

export type Author = "model" | "user";

/** What the user has agreed to for the rest of a session. */
export interface Consent {
  node: boolean;
}

export interface GrantSetup {
  by: Author;
  toolbox: Toolbox;
  config: Config;
  consent: Consent;
  /** Fires when the run ends. */
  revoked: AbortSignal;
}

/** A run's authority. It is asked at each call, so that a change in the session takes effect in the middle of a run. */
export class Grant {
  readonly by: Author;
  /** The config's `readOnly` binds only the model's runs. */
  readonly readOnly: boolean;
  readonly revoked: AbortSignal;
  readonly toolbox: Toolbox;
  readonly #node: Config["node"];
  readonly #consent: Consent;

  constructor({ by, toolbox, config, consent, revoked }: GrantSetup) {
    this.by = by;
    this.readOnly = by === "model" && config.readOnly;
    this.revoked = revoked;
    this.toolbox = toolbox;
    this.#node = config.node;
    this.#consent = consent;
  }

  tools(): Tool[] {
    return this.toolbox.tools().filter((tool) => tool.readOnly || !this.readOnly);
  }

  /** Whether anything could keep a file's text from a prompt, or change it on the way. */
  filtersReads(): boolean {
    const read = this.#read();
    return this.toolbox.hasGuards() || (read ? !read.builtin : this.by === "model");
  }

  /** Versions of a file's text, as far as they may go into a prompt: no more than `read` would show. */
  async show(path: string, versions: string[], caller: Caller): Promise<Shown> {
    if (this.by === "model" && !this.#read()) return { withheld: "the session has no read tool" };
    return this.toolbox.showAsRead(path, versions, caller);
  }

  async whyNoWrite(path: string, content: string, caller: Caller): Promise<string | undefined> {
    return this.readOnly ? "readOnly is set in configs/codemode.json" : this.toolbox.whyNoWrite(path, content, caller);
  }

  /** Whether git may run the repository's own programs, such as filters. For the model that is as good as a shell. */
  async mayRunPrograms(caller: Caller): Promise<boolean> {
    const about = "// git, with this repository's filters and submodules";
    return this.by === "user" || (!this.readOnly && (await this.toolbox.whyNoShell(about, caller)) === undefined);
  }

  /** Node can do all that a shell can, unseen by any guard. So the model needs a shell for it, and the user's consent if there are guards. */
  async whyNoNode(code: string, caller: Caller): Promise<string | undefined> {
    if (this.readOnly) return "readOnly is set in configs/codemode.json";
    if (this.#node === "never") return 'node is "never" in configs/codemode.json';
    const noShell = await this.toolbox.whyNoShell(code, caller);
    if (noShell !== undefined || this.#node === "always" || this.#consent.node || !this.toolbox.hasGuards())
      return noShell;
    const answer = await this.toolbox.askForNode(code, caller);
    if (answer === "session") this.#consent.node = true;
    if (answer === "nobody") return "this session has guards that cannot see into Node, with nobody to ask";
    return answer === "no" ? "the user said no" : undefined;
  }

  #read(): Tool | undefined {
    return this.toolbox.tools().find(({ kind }) => kind === "read");
  }
}
