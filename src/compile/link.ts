import { mkdtemp, readFile, realpath, rm } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { bundleRequire } from "bundle-require";
import type { Plugin } from "esbuild";
import { readText } from "../base/files.ts";
import { PROGRAM_FILE } from "../engine/protocol.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import { type Compiled, compileError } from "./compiled.ts";
import type { Shape } from "./shape.ts";

const MAP_COMMENT = "//# sourceMappingURL=data:application/json;base64,";

/** The bundle runs from a temporary folder, so each package is pinned to where the importing file finds it. */
function pinPackages(entry: string): Plugin {
  return {
    name: "pin-packages",
    setup(build) {
      build.onResolve({ filter: /.*/ }, async ({ path, kind, resolveDir, pluginData }) => {
        if (kind === "entry-point") return { path: entry };
        if (pluginData === entry || /^(\.|\/|[A-Za-z]:[\\/])/.test(path)) return undefined;
        if (isBuiltin(path) || /^\w+:/.test(path)) return { path, external: true };
        const from = (directory: string) => build.resolve(path, { kind, resolveDir: directory, pluginData: entry });
        let found = await from(resolveDir);
        // Models often import zod although `z` is a global, so our own copy serves where the project has none.
        if (found.errors.length > 0 && path === "zod") found = await from(PACKAGE_ROOT);
        // A missing optional package is an error for the snippet to catch.
        if (found.errors.length > 0)
          return kind === "import-statement" ? { errors: found.errors } : { path, external: true };
        if (/\.([cm]?tsx?|json)$/.test(found.path)) return { path: found.path };
        return { path: kind === "require-call" ? found.path : pathToFileURL(found.path).href, external: true };
      });
    },
  };
}

/** Bundles a snippet with the files that it imports, into a module for its thread to load. */
export async function link(shape: Shape, directory: string): Promise<Compiled> {
  const entry = join(directory, `${PROGRAM_FILE}.ts`);
  // The imports go last, so that they change no line number. A module runs them first all the same.
  const body = `export default ${shape.main}`;
  const source = `${body}\n${shape.imports.map(({ text }) => text).join("\n")}`;
  const bodyLines = body.split("\n").length;

  const folder = await realpath(await mkdtemp(join(tmpdir(), "pi-codemode-")));
  const file = join(folder, `${PROGRAM_FILE}.mjs`);
  const dispose = (): Promise<void> => rm(folder, { recursive: true, force: true });
  try {
    await bundleRequire({
      filepath: entry,
      cwd: directory,
      format: "esm",
      notExternal: [/^/],
      readFile: (path) => (path === entry ? source : (readText(path) ?? "").replace(/^#!/, "//")),
      getOutputFile: () => file,
      preserveTemporaryFile: true,
      // Only the snippet's thread may load the bundle, so bundle-require is kept from doing so here.
      require: async () => undefined,
      esbuildOptions: { target: "node20", logLevel: "silent", sourcesContent: false, plugins: [pinPackages(entry)] },
    });
    const code = await readFile(file, "utf8");
    const sourceMap = Buffer.from(code.slice(code.lastIndexOf(MAP_COMMENT) + MAP_COMMENT.length), "base64").toString();
    return { program: { moduleUrl: pathToFileURL(file).href }, fileName: `${PROGRAM_FILE}.mjs`, sourceMap, dispose };
  } catch (error) {
    await dispose();
    throw compileError(error, (path, line) => {
      if (!path.endsWith(`${PROGRAM_FILE}.ts`)) return undefined;
      return shape.imports[line - bodyLines - 1]?.line ?? line;
    });
  }
}
