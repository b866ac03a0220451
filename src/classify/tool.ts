import { readdirSync } from "node:fs";
import type { Outages } from "../agent/retry.ts";
import { unlessMissing } from "../base/errors.ts";
import type { Host, Tool } from "../ports.ts";
import type { Budget } from "../session/budget.ts";
import type { Recorder } from "../store/recorder.ts";
import type { Models } from "../tools/models.ts";
import type { Classifier } from "./classifier.ts";

export const MAX_TEXT_CHARS = 8000;

export interface ClassifyServices {
  host: Host;
  recorder: Recorder;
  budget: Budget;
  outages: Outages;
  models(): Promise<Models>;
}

export function taxonomyNames(folder: string): string[] {
  try {
    return readdirSync(folder).flatMap((file) => /^([^.].*)(?<!\.calibration)\.json$/.exec(file)?.[1] ?? []);
  } catch (error) {
    return unlessMissing(error) ?? [];
  }
}

/** `classify`, if the user has a taxonomy. */
export function classifyTool(services: ClassifyServices): Tool[] {
  const names = taxonomyNames(services.recorder.places.taxonomies);
  if (names.length === 0) return [];
  let classifier: Promise<Classifier> | undefined;
  const tool: Tool = {
    name: "classify",
    description: 'Label a text by one of the user\'s taxonomies. Only route "auto" may be handled without a person.',
    parameters: {
      type: "object",
      properties: { taxonomy: { enum: names }, text: { type: "string", minLength: 1, maxLength: MAX_TEXT_CHARS } },
      required: ["taxonomy", "text"],
    },
    outputSchema: {
      type: "object",
      properties: {
        taxonomy: { type: "string" },
        label: { type: ["string", "null"] },
        confidence: { type: "number" },
        route: { enum: ["auto", "human"] },
      },
      required: ["taxonomy", "label", "confidence", "route"],
    },
    readOnly: true,
    builtin: false,
    async call(args, signal) {
      classifier ??= import("./classifier.ts").then(({ Classifier }) => new Classifier(services));
      return (await classifier).classify(args, signal);
    },
  };
  return [tool];
}
