export type Content = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

export function textOf(content: readonly { type: string; text?: string }[]): string {
  return content.flatMap((block) => (block.type === "text" ? [block.text ?? ""] : [])).join("\n");
}
