import { readFileSync } from "node:fs";
import { join } from "node:path";
import { renderToolSample } from "@earendil-works/pi-codemode/declarations";
import {
  type DiscoveryCatalog,
  type DiscoveryGlobal,
  type DiscoveryNamespace,
  type DiscoveryTool,
  discover,
  namedNamespaces,
} from "@earendil-works/pi-codemode/discovery";
import { toCodemodeIdentifier } from "@earendil-works/pi-codemode/names";
import { compile } from "../compile/compile.ts";
import { SourceError } from "../compile/parse.ts";
import { shapeSnippet } from "../compile/shape.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import type { Host, Tool } from "../ports.ts";
import { catalogue } from "./catalogue.ts";
import type { OfferedTools } from "./offered.ts";

const OWN_NAMES = /^(codemode|spawn|runWorkflow)$/i;
const CATALOGUE_NAMES = /^(agents|skills|snippets|workflows)$/i;

function declare(tool: Tool): DiscoveryTool {
  const rules = (tool.guidelines ?? []).map((rule) => rule.trim()).filter((rule) => rule !== "");
  return {
    name: tool.name,
    description: rules.length === 0 ? tool.description : `${tool.description.trim()}\n\n- ${rules.join("\n- ")}`,
    inputSchema: tool.parameters as DiscoveryTool["inputSchema"],
    outputSchema: (tool.outputSchema ?? { type: "string" }) as DiscoveryTool["outputSchema"],
    namespace: tool.namespace?.name,
  };
}

function catalogOf(offered: OfferedTools): DiscoveryCatalog {
  const tools = offered.list();
  const namespaces = new Map<string, DiscoveryNamespace>();
  for (const { namespace } of tools) if (namespace) namespaces.set(namespace.name, namespace);
  for (const { namespace } of offered.pending()) namespaces.set(namespace.name, { ...namespace, pending: true });
  return { tools: tools.map(declare), namespaces: [...namespaces.values()] };
}

/** The declarations that editors use are the model's reference too, so the two cannot drift apart. */
function reference(): string {
  return ["globals.d.ts", "types.ts"]
    .map((file) => readFileSync(join(PACKAGE_ROOT, "src", "snippet-api", file), "utf8"))
    .join("\n")
    .replace(/^import [^;]*;\r?\n|^\/\/ biome.*\r?\n|^export |^ +/gm, "")
    .replace(/\n\s*\n/g, "\n")
    .trim();
}

export function allTools(offered: OfferedTools): { name: string; description: string }[] {
  return offered
    .list()
    .map((tool) => ({ name: toCodemodeIdentifier(tool.name), description: renderToolSample(declare(tool)) }));
}

/** The program of a saved workflow script, for another one to run. */
async function compileWorkflow(name: string, { library, cwd }: Host): Promise<string> {
  if (!library) throw new Error(`There is no saved workflow "${name}".`);
  try {
    const { program } = await compile(shapeSnippet(library.workflowScript(name)), cwd);
    return (program as { script: string }).script;
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    throw new Error(`The workflow "${name}" cannot run: ${error.message} (its line ${error.line ?? 1})`);
  }
}

export async function answerLookup(
  offered: OfferedTools,
  method: DiscoveryGlobal | "workflow",
  args: unknown[],
  signal: AbortSignal,
  host: Host,
): Promise<unknown> {
  if (method === "workflow") return compileWorkflow(String(args[0]), host);
  const means = (pattern: RegExp, arg: unknown): boolean =>
    typeof arg === "string" &&
    pattern.test(arg) &&
    !offered.list().some(({ name, namespace }) => name === arg || namespace?.name === arg);
  const asked = method === "api" ? args.flat() : [];
  const ownPages = [
    ...(asked.some((arg) => means(OWN_NAMES, arg)) ? [reference()] : []),
    ...(asked.some((arg) => means(CATALOGUE_NAMES, arg)) ? [catalogue(host.library)] : []),
  ];
  if (ownPages.length > 0) {
    const others = asked.filter((arg) => !means(OWN_NAMES, arg) && !means(CATALOGUE_NAMES, arg));
    const rest = others.length > 0 ? [await answerLookup(offered, method, others, signal, host)] : [];
    return [...ownPages, ...rest].join("\n\n");
  }
  const connecting = namedNamespaces(catalogOf(offered), method, args).filter(({ pending }) => pending);
  await Promise.all(connecting.map(({ name }) => offered.waitFor(name, signal)));
  return discover(catalogOf(offered), method, args);
}
