import { dirname } from "node:path";
import { remember } from "../base/objects.ts";
import { nearest } from "../base/text.ts";
import type { Skill } from "../ports.ts";
import type { RunServices } from "./child.ts";
import type { Gaps } from "./gaps.ts";

type Loaded = { text: string; userOnly: boolean };

/** Pi's skills, as parts of a child's system prompt. Each is read once in a run. */
export class Skills {
  readonly #services: RunServices;
  readonly #gaps: Gaps;
  readonly #loaded = new Map<string, Promise<Loaded>>();

  constructor(services: RunServices, gaps: Gaps) {
    this.#services = services;
    this.#gaps = gaps;
  }

  /** For the skills that a spawn names. Throws if one is missing, or is not the model's to use. */
  async named(names: string[]): Promise<string[]> {
    const texts: string[] = [];
    for (const name of new Set(names)) {
      const skill = this.#find(name);
      if (!skill) {
        const meant = nearest(name, this.#services.host.library?.skills().map((each) => each.name) ?? []);
        throw new Error(
          `There is no skill "${name}". ${meant ? `Did you mean "${meant}"?` : 'api("agents") lists them.'}`,
        );
      }
      const { text, userOnly } = await this.#load(skill);
      if (userOnly && this.#services.calls.grant.by === "model")
        throw new Error(`The skill "${name}" sets disable-model-invocation, so only the user may give it to a child.`);
      texts.push(text);
    }
    return texts;
  }

  /** For the skills of an agent file, which may have been written for another program. A missing one is only noted. */
  async ofFile(names: string[], agentType: string): Promise<string[]> {
    const missing = names.filter((name) => !this.#find(name)).map((name) => `the skill ${name}`);
    this.#gaps.add("tool", missing, agentType);
    const skills = [...new Set(names)].flatMap((name) => this.#find(name) ?? []);
    return Promise.all(skills.map(async (skill) => (await this.#load(skill)).text));
  }

  #find(name: string): Skill | undefined {
    const wanted = name.toLowerCase().replace(/^.*:/, "");
    return this.#services.host.library?.skills().find((skill) => skill.name.toLowerCase() === wanted);
  }

  #load(skill: Skill): Promise<Loaded> {
    return remember(this.#loaded, skill.path, () => this.#read(skill));
  }

  /** The model gets a skill by reading its file, so a child gets no more of it than `read` would show. */
  async #read(skill: Skill): Promise<Loaded> {
    const { host, calls } = this.#services;
    const { text = "", userOnly = false } = host.library?.readSkill(skill) ?? {};
    const shown = await calls.show(skill.path, [text], calls.caller(calls.grant.revoked));
    if ("withheld" in shown) throw new Error(`The skill "${skill.name}" cannot be given to a child: ${shown.withheld}`);
    const heading = `# Skill: ${skill.name}\n\nThe paths in this skill are relative to ${dirname(skill.path)}.`;
    return { text: `${heading}\n\n${shown.versions[0]}`, userOnly };
  }
}
