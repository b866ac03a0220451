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
import { PACKAGE_ROOT } from "../package-root.ts";
import type { Tool } from "../ports.ts";
import type { OfferedTools } from "./offered.ts";

const OWN_NAMES = /^(codemode|spawn|runWorkflow)$/i;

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

export async function answerLookup(
  offered: OfferedTools,
  method: DiscoveryGlobal,
  args: unknown[],
  signal: AbortSignal,
): Promise<unknown> {
  const isOwn = (arg: unknown): boolean =>
    typeof arg === "string" && OWN_NAMES.test(arg) && !offered.list().some(({ name }) => name === arg);
  if (method === "api" && args.flat().some(isOwn)) {
    const others = args.flat().filter((arg) => !isOwn(arg));
    return others.length === 0
      ? reference()
      : `${reference()}\n\n${await answerLookup(offered, method, others, signal)}`;
  }
  const connecting = namedNamespaces(catalogOf(offered), method, args).filter(({ pending }) => pending);
  await Promise.all(connecting.map(({ name }) => offered.waitFor(name, signal)));
  return discover(catalogOf(offered), method, args);
}
