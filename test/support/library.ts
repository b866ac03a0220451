// The real library of agent files, skills and workflows, over a scratch home and the runner of fake-host.ts.
import { join } from "node:path";
import { vi } from "vitest";
import { createLibrary } from "../../src/pi/library.ts";
import { findSaved } from "../../src/pi/saved.ts";
import { ownFake } from "./fake-host.ts";
import { write } from "./world.ts";

// Loading the whole of Pi takes seconds, and only its YAML parser is needed.
vi.mock("@mariozechner/pi-coding-agent", () =>
  vi.importActual("../../node_modules/@earendil-works/pi-coding-agent/dist/utils/frontmatter.js"),
);
vi.mock("../../src/pi/release/chosen.ts", () => ({
  release: { projectFolder: ".pi", trustDecision: (pi) => pi.trusted },
}));

export const agentFile = (fields, body = "Be brief.") => `---\n${fields}\n---\n${body}\n`;
export const script = (body, name = "job") =>
  `export const meta = { name: "${name}", description: "Does ${name}" }\n${body}`;

/** `pi.trusted`, `pi.skills` and `pi.known` say what the session trusts and has. */
export async function ownLibrary() {
  const { world, model, pi } = await ownFake();
  vi.stubEnv("HOME", world.home);
  vi.stubEnv("CLAUDE_CONFIG_DIR", "");
  Object.assign(pi, {
    skills: [],
    known: ["scripted/main", "scripted/small", "other/sonnet"],
    getActiveTools: () => ["read", "bash", "write"],
    getCommands: () =>
      pi.skills.map(({ name, path }) => ({ name: `skill:${name}`, source: "skill", sourceInfo: { path } })),
  });
  const session = { pi, core: pi.session };
  const ctx = {
    cwd: world.cwd,
    model: { provider: "scripted" },
    modelRegistry: { getAvailable: () => pi.known.map((name) => ({ provider: name.split("/")[0] })) },
  };
  const plainHost = pi.host;
  pi.host = () => {
    const host = plainHost();
    function chat(name, ...levels) {
      if (name && !pi.known.includes(name.split(":")[0])) throw new Error(`Unknown model "${name}".`);
      const found = host.models.chat(name, ...levels);
      return { ...found, enabled: found.name !== pi.disabled };
    }
    return { ...host, models: { ...host.models, chat }, library: createLibrary(session, ctx) };
  };
  pi.runSaved = async (name, args, more) =>
    pi.run(undefined, { ...(await findSaved(session, ctx, name, args)), ...more });
  const inHome = (path, content) => write(join(world.home, path), content);
  return { world, model, pi, inHome };
}
