import { dirname } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { wrapTextWithAnsi } from "@mariozechner/pi-tui";
import { inert, oneLine, plural } from "../../base/text.ts";
import { describeSnippet } from "../../snippets/discover.ts";
import { describeType, usableTypes } from "../../tools/catalogue.ts";
import { createHost } from "../host.ts";
import type { PiSession } from "../pi-session.ts";
import { projectSnippets, untrustedNote, usableSnippets } from "./snippet-folders.ts";

const ORIGINS = ["project", "user", "bundled"];
const NAME_COLUMN = 35;
const LINE_WIDTH = 78;
/** Descriptions that were written for a model run to a page. */
const AGENT_ABOUT_BYTES = 100;

interface Row {
  heading: string;
  name: string;
  about: string;
}

function sections(rows: Row[]): string[] {
  return [...new Set(rows.map(({ heading }) => heading))].flatMap((heading) => {
    const own = rows.filter((row) => row.heading === heading);
    const column = Math.min(NAME_COLUMN, Math.max(...own.map(({ name }) => name.length)));
    const lines = ({ name, about }: Row): string[] => {
      const [first = "", ...rest] = wrapTextWithAnsi(inert(oneLine(about, 300)), LINE_WIDTH - column - 4);
      return [`  ${name.padEnd(column)}  ${first}`.trimEnd(), ...rest.map((line) => " ".repeat(column + 4) + line)];
    };
    return [heading, ...own.flatMap(lines)];
  });
}

/** What bare `/cx` shows: the snippets and workflows that it can run, and the agent files that they can use. */
export function listSaved(session: PiSession, ctx: ExtensionContext): string[] {
  const files = [...usableSnippets(session, ctx).values()];
  const programs = files
    .toSorted((a, b) => ORIGINS.indexOf(a.origin) - ORIGINS.indexOf(b.origin))
    .map((file): Row => {
      const { argumentHint = "", description = "" } = describeSnippet(file);
      return {
        heading: `${file.origin}: ${dirname(file.path)}`,
        name: `${file.name} ${argumentHint}`,
        about: description,
      };
    });
  const { types, hidden } = usableTypes(createHost(session, ctx).library);
  const agents = types.map(
    (type): Row => ({
      heading: `agent types: ${type.path ? dirname(type.path) : "built in"}`,
      name: type.name,
      about: type.refusal ? describeType(type) : oneLine(type.description, AGENT_ABOUT_BYTES),
    }),
  );
  const hiddenPrograms = files.some(({ origin }) => origin === "project") ? 0 : projectSnippets(session, ctx).size;
  const ignored = [
    ...(hiddenPrograms > 0 ? [plural(hiddenPrograms, "snippet or workflow", "snippets or workflows")] : []),
    ...(hidden > 0 ? [plural(hidden, "agent file")] : []),
  ];
  return [
    ...sections([...programs, ...agents]),
    ...(ignored.length > 0 ? [untrustedNote(ctx, ignored.join(" and "))] : []),
  ];
}
