// Builds dist/. npm runs this as `prepare`, also where dev dependencies are left out, so it must not use any.
//
// Threads cannot load TypeScript from under node_modules, and QuickJS needs a single script. For Pi's main thread,
// one built file loads much faster than Pi's loader can compile the sources.
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { CompileFlags, QuickJS } from "quickjs-wasi";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Pi's packages exist only inside Pi's loader, so extensions/codemode.ts hands them over in a global. */
const piPackages = {
  name: "pi-packages",
  setup(builder) {
    builder.onResolve({ filter: /^@mariozechner\/pi-/ }, ({ path }) => ({ path, namespace: "pi" }));
    builder.onLoad({ filter: /./, namespace: "pi" }, ({ path }) => ({
      contents: `module.exports = globalThis[Symbol.for("pi-subagent-codemode.host")]["${path}"]`,
    }));
  },
};

/** Zod's translations are half of its size, and every run that uses `z` would load them. */
const englishOnly = {
  name: "english-only",
  setup(builder) {
    builder.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js"',
    }));
  },
};

const shared = {
  absWorkingDir: join(root, "src"),
  outdir: join(root, "dist"),
  bundle: true,
  write: false,
  tsconfigRaw: {},
  target: "es2023",
};
const libraries = readdirSync(join(root, "src/guest/libraries")).map((file) => `guest/libraries/${file}`);

/** Builds a script for QuickJS: one expression, whose value is the exports of `entry`. */
function buildScript(entry) {
  const name = basename(entry, ".ts");
  // These two await the snippet's own code. In QuickJS only `then` carries a stage's scope, so their `await` is
  // compiled to `then`; see src/guest/sandbox/async-scope.ts.
  const nativeAwait = name !== "boot" && name !== "zod";
  return build({
    ...shared,
    entryPoints: { [`guest/${name}`]: entry },
    // A library's build for browsers would expect the very globals that it is here to provide.
    platform: "neutral",
    mainFields: ["module", "main"],
    format: "iife",
    minify: true,
    supported: { "async-await": nativeAwait, "async-generator": nativeAwait, "for-await": nativeAwait },
    globalName: "bundle",
    banner: { js: "(() => {" },
    footer: { js: "return bundle})()" },
    plugins: [englishOnly],
  });
}

const [main, threads, ...scriptBuilds] = await Promise.all([
  build({
    ...shared,
    entryPoints: { extension: "pi/extension.ts", runtime: "pi/runtime.ts", calibrate: "classify/cli.ts" },
    platform: "node",
    format: "esm",
    // Dependencies stay in node_modules, so that an update of one takes effect without a new build.
    packages: "external",
    outExtension: { ".js": ".mjs" },
    plugins: [piPackages],
  }),
  build({
    ...shared,
    entryPoints: { "guest/sandbox-thread": "guest/sandbox/thread.ts", "guest/node-thread": "guest/node/thread.ts" },
    platform: "node",
    // A thread evaluates its code as a script, whose own names must not become the snippet's globals.
    format: "iife",
    logOverride: { "unsupported-dynamic-import": "silent" },
  }),
  ...["guest/sandbox/boot.ts", ...libraries].map(buildScript),
]);
const scripts = scriptBuilds.flatMap(({ outputFiles }) => outputFiles);

/** A Pi that is starting meanwhile must not read half a file. */
function publish(path, contents) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}.tmp`, contents);
  renameSync(`${path}.${process.pid}.tmp`, path);
}

// Parsing is the slow part of loading a script into QuickJS, so that is done here.
const vm = await QuickJS.create({
  wasm: readFileSync(createRequire(import.meta.url).resolve("quickjs-wasi/quickjs.wasm")),
});
for (const { path, text } of scripts) {
  publish(path.replace(/\.js$/, ".bytecode"), vm.compile(text, basename(path, ".js"), 0, CompileFlags.STRIP_SOURCE));
}
vm.dispose();
// Of the scripts, the Node engine needs only zod.
const zod = scripts.filter(({ path }) => basename(path) === "zod.js");
for (const { path, contents } of [...zod, ...threads.outputFiles, ...main.outputFiles]) {
  publish(path, contents);
}
