// Bundles src/ on first use and loads the result. It is plain JavaScript because it runs before anything is compiled.
//
// Threads cannot load TypeScript from under node_modules, and QuickJS needs a single script, so bundling is due
// anyway. For the host it replaces seconds of file-by-file compiling on Pi's main thread with one import.
import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, readdirSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const source = dirname(fileURLToPath(import.meta.url));
const root = dirname(source);
const HOST_KEY = "pi-subagent-codemode.host";
const STALE_MS = 30 * 24 * 3600_000;

/** @returns {string} */
function fingerprint() {
  const hash = createHash("sha256").update(root);
  for (const name of [...readdirSync(source, { recursive: true, encoding: "utf8" }).sort(), "../package.json"]) {
    const { size, mtimeMs } = statSync(join(source, name));
    hash.update(`${name}:${size}:${mtimeMs}\n`);
  }
  return hash.digest("hex").slice(0, 16);
}

/** @param {string} agentDir @returns {string} */
function cacheFolder(agentDir) {
  try {
    accessSync(root, constants.W_OK);
    return join(root, ".bundles");
  } catch {
    // A read-only install, as under Nix or a system-wide prefix.
    return join(agentDir, "codemode", "bundles");
  }
}

/** Pi's packages exist only inside Pi's loader, so the bundle gets them from the entry point. @type {import("esbuild").Plugin} */
const hostPackages = {
  name: "host-packages",
  setup(build) {
    build.onResolve({ filter: /^@mariozechner\/pi-/ }, ({ path }) => ({ path, namespace: "host" }));
    build.onLoad({ filter: /./, namespace: "host" }, ({ path }) => ({
      contents: `module.exports = globalThis[Symbol.for("${HOST_KEY}")]["${path}"]`,
    }));
  },
};

/** Zod's translations are half of its size, and every run that uses `z` would load them. @type {import("esbuild").Plugin} */
const englishOnly = {
  name: "english-only",
  setup(build) {
    build.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js"',
    }));
  },
};

/** Parsing is the slow part of loading a script into QuickJS. @param {string} outdir @returns {Promise<void>} */
async function compileForSandbox(outdir) {
  const { QuickJS } = await import("quickjs-wasi");
  const vm = await QuickJS.create({
    wasm: await readFile(createRequire(import.meta.url).resolve("quickjs-wasi/quickjs.wasm")),
  });
  for (const name of ["sandbox", "zod"]) {
    const script = await readFile(join(outdir, `${name}.js`), "utf8");
    await writeFile(join(outdir, `${name}.bytecode`), vm.compile(script, name));
  }
  vm.dispose();
}

/** @param {string} outdir @returns {Promise<void>} */
async function build(outdir) {
  const esbuild = await import("esbuild");
  /** @type {import("esbuild").BuildOptions} */
  const shared = {
    absWorkingDir: source,
    outdir,
    bundle: true,
    entryNames: "[name]",
    logLevel: "silent",
    tsconfigRaw: {},
    target: "es2023",
    // Less to parse on first use. Names stay, for stacks and profiles.
    minifyWhitespace: true,
    minifySyntax: true,
  };
  await Promise.all([
    esbuild.build({
      ...shared,
      entryPoints: ["pi/runtime.ts", "classify/cli.ts"],
      platform: "node",
      format: "esm",
      mainFields: ["module", "main"],
      splitting: true,
      outExtension: { ".js": ".mjs" },
      banner: { js: 'import { createRequire as __cr } from "node:module"; const require = __cr(import.meta.url);' },
      define: { __PACKAGE_ROOT__: JSON.stringify(root) },
      plugins: [hostPackages],
    }),
    esbuild.build({
      ...shared,
      entryPoints: ["engine/sandbox-thread.ts", "engine/node-thread.ts"],
      platform: "node",
      outExtension: { ".js": ".cjs" },
    }),
    esbuild
      .build({
        ...shared,
        entryPoints: ["guest/sandbox.ts", "guest/zod.ts"],
        minify: true,
        // Each is one expression, whose value is its exports.
        globalName: "bundle",
        banner: { js: "(() => {" },
        footer: { js: "return bundle})()" },
        plugins: [englishOnly],
      })
      .then(() => compileForSandbox(outdir)),
  ]);
}

/** @param {string} cache @param {string} folder @returns {Promise<void>} */
async function publish(cache, folder) {
  await mkdir(cache, { recursive: true });
  // Another Pi may still load parts of an older bundle, so those stay for a while.
  for (const name of await readdir(cache)) {
    const made = await stat(join(cache, name)).then(({ mtimeMs }) => mtimeMs, Date.now);
    if (Date.now() - made > STALE_MS) await rm(join(cache, name), { recursive: true, force: true });
  }
  const draft = await mkdtemp(join(cache, "draft-"));
  try {
    await build(draft);
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    // Unless another process finished the same bundle first.
    if (!existsSync(folder)) throw error;
  }
}

/**
 * @param {"runtime" | "cli"} entry
 * @param {string} agentDir
 * @param {Record<string, unknown>} [packages] Pi's packages by name.
 * @returns {Promise<unknown>}
 */
export async function loadBundle(entry, agentDir, packages) {
  const cache = cacheFolder(agentDir);
  const folder = join(cache, fingerprint());
  if (!existsSync(folder)) await publish(cache, folder);
  if (packages) Reflect.set(globalThis, Symbol.for(HOST_KEY), packages);
  return import(pathToFileURL(join(folder, `${entry}.mjs`)).href);
}
