import { type ExtensionContext, parseFrontmatter } from "@mariozechner/pi-coding-agent";
import { findAgentTypes } from "../agent-files/find.ts";
import { foldersOf } from "../agent-files/folders.ts";
import { flagOf, splitMarkdown } from "../agent-files/frontmatter.ts";
import { readText } from "../base/files.ts";
import type { Library } from "../ports.ts";
import { describeSnippet, readSnippetFile } from "../snippets/discover.ts";
import { howToTrust, projectTrust, rootsOf, usableSnippets } from "./console/snippet-folders.ts";
import type { PiSession } from "./pi-session.ts";
import { savedFile } from "./saved.ts";

/** Pi brings a YAML parser, and this is the way to it. */
export function parseYaml(text: string): unknown {
  return parseFrontmatter(`---\n${text}\n---`).frontmatter;
}

export function createLibrary(session: PiSession, ctx: ExtensionContext): Library {
  const { pi } = session;
  return {
    agentTypes: () => findAgentTypes(foldersOf("agents", rootsOf(session, ctx)), parseYaml),
    whyUntrusted: () =>
      projectTrust(session, ctx) ? undefined : `This project's files are not trusted. ${howToTrust(ctx)}`,
    skills: () =>
      pi
        .getCommands()
        .filter(({ source }) => source === "skill")
        .map(({ name, sourceInfo }) => ({ name: name.replace(/^skill:/, ""), path: sourceInfo.path })),
    readSkill({ name, path }) {
      const text = readText(path);
      if (text === undefined) throw new Error(`The skill "${name}" is no longer at ${path}.`);
      const { fields, body } = splitMarkdown(text, parseYaml);
      return { text: body, userOnly: flagOf(fields?.get("disablemodelinvocation")) === true };
    },
    savedPrograms: () =>
      [...usableSnippets(session, ctx).values()].map((file) => ({ name: file.name, ...describeSnippet(file) })),
    workflowScript(nameOrPath) {
      const file = savedFile(session, ctx, nameOrPath);
      const { code, isWorkflow } = readSnippetFile(file);
      if (!isWorkflow) throw new Error(`${file.path} is no workflow script: it lacks export const meta.`);
      return code;
    },
    parentTools: () => pi.getActiveTools(),
    providers: () => [
      ...new Set([ctx.model ?? [], ctx.modelRegistry.getAvailable()].flat().map(({ provider }) => provider)),
    ],
  };
}
