// A scratch project, with git settings of its own, for the tests that call src/git directly.
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { sha256 } from "../../src/base/files.ts";
import { applyPatch } from "../../src/git/merge.ts";
import { openWorktree } from "../../src/git/worktree.ts";
import { places } from "../../src/store/paths.ts";

export const yes = async () => true;
export const no = async () => false;
export const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const GIT_CONFIG = '[user]\nname = u\nemail = u@x\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n';

export function write(root, files) {
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true });
    fs.writeFileSync(join(root, path), content);
  }
}

/** Every name, permission and byte under `root`. */
export function stateOf(root, prefix = "", state = {}) {
  for (const name of fs.readdirSync(join(root, prefix))) {
    const path = prefix + name;
    const stat = fs.lstatSync(join(root, path));
    const mode = (stat.mode & 0o777).toString(8);
    if (stat.isSymbolicLink()) state[path] = `-> ${fs.readlinkSync(join(root, path))}`;
    else state[path] = stat.isFile() ? `${mode} ${sha256(fs.readFileSync(join(root, path)))}` : mode;
    if (stat.isDirectory()) stateOf(root, `${path}/`, state);
  }
  return state;
}

/** The same, without git's folders. */
export function filesOf(root) {
  return Object.fromEntries(Object.entries(stateOf(root)).filter(([path]) => !path.split("/").includes(".git")));
}

export function project(files = { "a.txt": LINES, "sub/b.txt": "b\n" }, init = "") {
  const home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "git-test-")));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
    fs.rmSync(home, { recursive: true, force: true });
  });
  write(home, { ".gitconfig": GIT_CONFIG });
  const own = { HOME: home, XDG_CONFIG_HOME: join(home, ".config"), GIT_CONFIG_NOSYSTEM: "1" };
  for (const name of Object.keys(process.env)) if (name.startsWith("GIT_")) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(own)) vi.stubEnv(name, value);
  const env = { ...process.env, GIT_EDITOR: "true" };
  const root = join(home, "project");
  const sh = (command, cwd = root) => execFileSync("sh", ["-ec", command], { cwd, env, stdio: "pipe" }).toString();
  write(root, files);
  sh(`git init -q --template= ${init}; mkdir .git/info .git/hooks; git add -A; git commit -qm first`);
  let children = 0;
  const self = {
    home,
    root,
    sh,
    places: places(join(home, "agent")),
    write: (more) => write(self.root, more),
    read: (path) => fs.readFileSync(join(self.root, path), "utf8"),
    open: (options = {}) =>
      openWorktree(self.places, { childId: `c-${++children}`, cwd: self.root, mayRunPrograms: yes, ...options }),
    /** Runs a shell command as a child, and gives its changes and its output. */
    async build(command, options = {}) {
      const worktree = await self.open(options);
      const output = sh(command, worktree.cwd);
      return { ...(await worktree.close()), output, repository: worktree.repository };
    },
    merge: ({ patchPath, repository = self.root }, options = {}) =>
      applyPatch({ repository, patchPath }, { approve: async () => {}, mayRunPrograms: yes, ...options }),
    addSubmodule: () => sh("git clone -q . ../library; git submodule add -q ../library lib; git commit -qm lib"),
    /** Runs `code` in a process of its own, which the code kills. */
    runAndDie(code) {
      const from = (file) => JSON.stringify(new URL(`../../src/git/${file}.ts`, import.meta.url).href);
      const script = `import fs from "node:fs"; import { openWorktree } from ${from("worktree")};
        import { applyPatch } from ${from("merge")};
        const places = ${JSON.stringify(self.places)}, root = ${JSON.stringify(root)}, yes = async () => true;
        const die = () => process.kill(process.pid, "SIGKILL"); ${code}`;
      const { signal, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", script], { env });
      if (signal !== "SIGKILL") throw new Error(`It was not killed: ${stderr}`);
    },
  };
  return self;
}

const WRITES = ["writeFileSync", "renameSync", "symlinkSync", "mkdirSync", "unlinkSync", "chmodSync", "rmdirSync"];

/** Makes the nth write of a merge fail. With `staysFull`, no file can be written from then on. Returns the undo. */
export function failWrite(nth, staysFull = false) {
  let count = 0;
  const spies = WRITES.map((name) => {
    const real = fs[name];
    return vi.spyOn(fs, name).mockImplementation((...args) => {
      const isFull = staysFull && count > nth && name === "writeFileSync";
      if (count++ !== nth && !isFull) return real(...args);
      if (name === "writeFileSync") real(args[0], "");
      throw Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC" });
    });
  });
  return () => {
    for (const spy of spies) spy.mockRestore();
  };
}
