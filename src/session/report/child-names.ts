import { oneLine } from "../../base/text.ts";
import { differingPart } from "../../state/label.ts";
import type { ChildRecord } from "../../store/records.ts";

const LABEL_BYTES = 50;
export const NAMED = 8;

/** Names some of a run's children, or the first `most` of them. */
export type Names = (some: ChildRecord[], most?: number) => string;

/** A child that shares its label gets its id too, and the words in which its prompt differs from its namesakes'. */
export function namesAmong(children: ChildRecord[]): Names {
  const labelOf = ({ label }: ChildRecord): string => oneLine(label, LABEL_BYTES);
  const name = (child: ChildRecord): string => {
    const label = labelOf(child);
    const namesakes = children.filter((other) => other !== child && labelOf(other) === label);
    if (namesakes.length === 0) return JSON.stringify(label);
    const unlike = namesakes.find(({ promptPreview }) => promptPreview !== child.promptPreview);
    const words = unlike && (differingPart(child.promptPreview, unlike.promptPreview) ?? child.promptPreview);
    return `${JSON.stringify(label)} [${child.runId}${words === undefined ? "" : `: ${oneLine(words, LABEL_BYTES)}`}]`;
  };
  return (some, most = NAMED) =>
    some.slice(0, most).map(name).join(", ") + (some.length > most ? ` and ${some.length - most} more` : "");
}
