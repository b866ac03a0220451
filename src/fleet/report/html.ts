import { inert } from "../../base/text.ts";

/** Markup that we wrote. Anything else that goes into a page is text. */
export class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

export type Content = Html | string | number | false | undefined | Content[];

/** Renders a text that was written as Markdown. Undefined leaves the text as it is. */
export type Markdown = (text: string) => Html | undefined;

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(markupOf).join("");
  if (content === false || content === undefined) return "";
  // Tabs and the ends of lines are harmless here, and they matter in a patch.
  const shown = String(content).replace(/(?:[^\t\r]|\r(?!\n)){1,4096}/gu, inert);
  return shown.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}

/** A template whose values are escaped, so that no text can become an element or leave its attribute. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.map((part, index) => part + markupOf(values[index])).join(""));
}
