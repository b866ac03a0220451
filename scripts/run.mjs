// Runs one of the project's commands after setting up what it needs, so that a fresh clone works as it is.
// Usage: node scripts/run.mjs [--tools | --llama] <script or command> [args…]
import { spawnSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const nodeHome = join(root, ".node");
const toolsHome = join(root, ".tools");
const shell = process.platform === "win32";

/** Programs that the tests drive, by conda-forge package, with the option that shows they run. */
const TOOLS = {
  tmux: ["tmux", "-V"],
  ripgrep: ["rg", "--version"],
  "fd-find": ["fd", "--version"],
};

process.env.PATH = [join(nodeHome, "bin"), process.env.PATH, join(toolsHome, "bin")].join(delimiter);

function output(command, ...args) {
  return spawnSync(command, args, { encoding: "utf8" }).stdout?.trim();
}

function run(command, args, options = {}) {
  const { status, error } = spawnSync(command, args, { stdio: "inherit", cwd: root, ...options });
  if (error) console.error(error.message);
  if (status !== 0) process.exit(status ?? 1);
}

function fromCondaForge(home, packages, otherwise) {
  if (!output("micromamba", "--version")) {
    console.error(otherwise);
    process.exit(1);
  }
  console.error(`Installing ${packages.join(", ")} from conda-forge into ${home}`);
  const verb = existsSync(join(home, "conda-meta")) ? "install" : "create";
  run("micromamba", [
    verb,
    "--yes",
    "--quiet",
    "--prefix",
    home,
    "--override-channels",
    "--channel",
    "conda-forge",
    ...packages,
  ]);
}

const [major, minor] = output("node", "-p", "process.versions.node").split(".").map(Number);
if (major < 22 || (major === 22 && minor < 19)) {
  fromCondaForge(
    nodeHome,
    ["nodejs=24"],
    `Pi needs Node 22.19 or later and this is ${major}.${minor}: install Node 24, or put micromamba on PATH.`,
  );
}

const installedAt = statSync(join(root, "node_modules", ".package-lock.json"), { throwIfNoEntry: false })?.mtimeMs ?? 0;
if (
  installedAt < statSync(join(root, "package-lock.json")).mtimeMs ||
  !existsSync(join(root, "node_modules", "vitest"))
) {
  run("npm", ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"], { shell });
}

run("node", ["scripts/build.mjs"]);

const args = process.argv.slice(2);
if (args[0] === "--tools") {
  args.shift();
  const missing = Object.keys(TOOLS).filter((name) => !output(...TOOLS[name]));
  if (missing.length > 0)
    fromCondaForge(toolsHome, missing, `This needs ${missing.join(", ")}: install them, or put micromamba on PATH.`);
}

if (args[0] === "--llama") {
  args.shift();
  const hasServer = spawnSync("llama-server", ["--version"]).status === 0;
  // A job on the user's own model needs no server, and the package is large.
  if (!hasServer && !args.some((arg) => arg.startsWith("--model")))
    fromCondaForge(
      toolsHome,
      ["llama.cpp=*=cpu*"],
      "This needs llama-server: install llama.cpp, or put micromamba on PATH.",
    );
}

const [command, ...rest] = args;
// Both releases of Pi are installed here, and npm links either one as `pi`.
const pi = join(root, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
if (command === "pi") run("node", [pi, "-e", root, ...rest], { cwd: process.env.INIT_CWD ?? root });
else if (command.endsWith(".ts")) run("node", args);
else run(join(root, "node_modules", ".bin", command), rest, { shell });
