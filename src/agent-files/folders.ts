// Where Pi's other subagent extensions and Claude Code keep agent files and workflow scripts.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod";
import { readJson } from "../base/files.ts";
import type { Dialect } from "../ports.ts";

export interface Folder {
  origin: "project" | "user";
  folder: string;
  dialect: Dialect;
  /** For a plugin of Claude Code, what its names begin with. */
  prefix?: string;
}

export interface Roots {
  cwd: string;
  agentDir: string;
  /** Pi's folder in a project, usually `.pi`. */
  projectFolder: string;
}

const install = z.object({ installPath: z.string(), projectPath: z.string().optional() });
const installedPlugins = z.object({ plugins: z.record(z.string(), z.union([z.array(install), install])) });
const claudeSettings = z.object({ enabledPlugins: z.record(z.string(), z.unknown()) });

/** From the directory up to its repository's root. Outside a repository, only the directory. */
function projectDirectories(cwd: string): string[] {
  const directories = [cwd];
  for (let at = cwd; !existsSync(join(at, ".git")); at = dirname(at)) {
    if (dirname(at) === at) return [cwd];
    directories.push(dirname(at));
  }
  return directories;
}

/** These files are another program's. One that we cannot read means no plugins, and must not stop a run. */
function readClaudeFile<T>(path: string, shape: z.ZodType<T>): T | undefined {
  try {
    return shape.safeParse(readJson(path)).data;
  } catch {
    return undefined;
  }
}

function plugins(claudeDir: string, project: string[]): Folder[] {
  const installed = readClaudeFile(join(claudeDir, "plugins", "installed_plugins.json"), installedPlugins);
  const settings = installed && readClaudeFile(join(claudeDir, "settings.json"), claudeSettings);
  return Object.entries(installed?.plugins ?? {})
    .filter(([id]) => settings?.enabledPlugins[id] !== false)
    .flatMap(([id, installs]) =>
      [installs]
        .flat()
        .filter(({ projectPath }) => projectPath === undefined || project.includes(projectPath))
        .map(
          ({ installPath }): Folder => ({
            origin: "user",
            folder: installPath,
            dialect: "claude",
            prefix: `${id.split("@")[0]}:`,
          }),
        ),
    );
}

/** In the order in which they count: the project's before the user's, and the nearer directory first. */
export function foldersOf(kind: "agents" | "workflows", { cwd, agentDir, projectFolder }: Roots): Folder[] {
  const claudeDir = process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude");
  const directories = projectDirectories(cwd);
  const ofEachProgram = (origin: Folder["origin"], pi: string, shared: string, claude: string): Folder[] => [
    { origin, folder: pi, dialect: "pi" },
    { origin, folder: join(shared, ".agents"), dialect: "pi" },
    { origin, folder: claude, dialect: "claude" },
  ];
  const user = ofEachProgram("user", agentDir, homedir(), claudeDir);
  // In the home directory, the project's folders are the user's own and need no trust.
  const project = directories
    .flatMap((directory) =>
      ofEachProgram("project", join(directory, projectFolder), directory, join(directory, ".claude")),
    )
    .filter(({ folder }) => !user.some((own) => own.folder === folder));
  return [...project, ...user, ...plugins(claudeDir, directories)].map((each) => ({
    ...each,
    folder: join(each.folder, kind),
  }));
}
