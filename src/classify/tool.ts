import type { RunServices } from "../children/child.ts";
import type { Tool } from "../ports.ts";
import type { Models } from "../tools/models.ts";
import { Classifier, MAX_TEXT_CHARS } from "./classifier.ts";
import { taxonomyNames } from "./taxonomy.ts";

/** `classify`, if the user has a taxonomy. */
export function classifyTool(services: RunServices, models: Models): Tool[] {
  const names = taxonomyNames(services.places.taxonomies);
  if (names.length === 0) return [];
  const classifier = new Classifier(services, models);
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
    kind: "other",
    call: (args, { signal }) => classifier.classify(args, signal),
  };
  return [tool];
}
