import { join } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { writeWhole } from "../../base/files.ts";
import { clipMiddle, fits } from "../../base/text.ts";
import { LIMITS } from "../../config/limits.ts";
import type { Content } from "../../ports.ts";
import type { Report } from "../run-request.ts";
import { errorText, summarize } from "./closing-lines.ts";
import { pageable } from "./pageable.ts";

const CHARS_PER_TOKEN = 4;
const CUT = "\n[… cut …]\n";

export interface ModelResult {
  content: Content[];
  fullOutputPath?: string;
}

/** Says where the data now is, or why it is not. */
function keep(path: string, data: string | Uint8Array): { path?: string; words: string } {
  try {
    writeWhole(path, data);
    return { path, words: `saved to ${path}` };
  } catch (error) {
    return { words: `could not be saved: ${messageOf(error)}` };
  }
}

/** The labels are those of Pi's own codemode, which models already know. */
function outputOf({ output, json }: Report): string {
  const texts = output.flatMap((item) => (item.type === "text" ? [item.text] : []));
  if (json !== undefined) texts.push(json.startsWith('"') ? JSON.parse(json) : json);
  const lines = output.flatMap((item) => (item.type === "console" ? [item.text] : []));
  const parts =
    texts.length > 1 ? texts.map((text, index) => `==> text ${index + 1}/${texts.length} <==\n${text}`) : texts;
  if (lines.length > 0) parts.push(`<console_output>\n${lines.join("\n")}\n</console_output>`);
  return parts.map((part, index) => (index < parts.length - 1 && !part.endsWith("\n") ? `${part}\n` : part)).join("");
}

function failureOf(report: Report): string {
  const { logs } = report.run;
  const logged = logs.length > 0 ? `\n\nLog:\n${clipMiddle(logs.join("\n"), LIMITS.resultBytes / 2)}` : "";
  return errorText(report) + logged;
}

/** Saves the run's images, since nothing else gives their bytes a path. */
export function keepImages({ output, folder }: Report): { label: string; image: Content }[] {
  return output
    .filter((item) => item.type === "image")
    .map((image, index) => {
      const name = `image-${index + 1}.${image.mimeType.replace(/^image\/|\W/g, "")}`;
      return { image, label: `[Image ${keep(join(folder, name), Buffer.from(image.data, "base64")).words}]` };
    });
}

/** What the model reads. */
export function resultForModel(report: Report): ModelResult {
  const { folder, maxOutputTokens, error } = report;
  const images = keepImages(report);
  const output = outputOf(report);
  const nothing =
    report.json === undefined ? "The snippet gave no result. Use export default or return." : "(empty string)";
  const whole = error
    ? [output, failureOf(report)].filter(Boolean).join("\n\n")
    : output || (images.length > 0 ? "" : nothing);

  const asked = maxOutputTokens === undefined ? undefined : maxOutputTokens * CHARS_PER_TOKEN;
  let text = whole;
  let fullOutputPath: string | undefined;
  if (asked === undefined ? !fits(whole, LIMITS.resultBytes) : whole.length > asked) {
    const file = pageable(whole);
    const { path, words } = keep(join(folder, "output.txt"), file.text);
    const where = `${path ? "is " : ""}${words}${path && file.broken ? " with its longest lines broken up" : ""}`;
    const notice = `[This result is cut in the middle. The whole output (${Buffer.byteLength(whole)} bytes) ${where}]\n`;
    const room = LIMITS.resultBytes - Buffer.byteLength(notice);
    // However much was printed, the error keeps room for its message and line.
    const failure = error ? clipMiddle(failureOf(report), output ? room / 2 : room) : "";
    const bytes = asked === undefined ? room - Buffer.byteLength(failure) : asked + Buffer.byteLength(CUT);
    text = notice + [output && clipMiddle(output, bytes, CUT), failure].filter(Boolean).join("\n\n");
    fullOutputPath = path;
  }

  const summary = summarize(report, (id) => `call codemode with resume: "${id}"`).join("\n");
  const shown = images.flatMap(({ label, image }): Content[] => [{ type: "text", text: label }, image]);
  const block = (words: string): Content[] => (words === "" ? [] : [{ type: "text", text: words }]);
  const content =
    shown.length > 0
      ? [...block(text), ...shown, ...block(summary)]
      : block([text, summary].filter(Boolean).join("\n\n"));
  return { content, fullOutputPath };
}
