import { expect, test } from "vitest";
import { z } from "zod";
import shipped from "../../codemode.schema.json" with { type: "json" };
import { configSchema } from "../../src/config/settings.ts";

test("the shipped JSON Schema is current; if not, npm run schema", () => {
  expect(shipped).toEqual({
    title: shipped.title,
    ...z.toJSONSchema(configSchema, { target: "draft-7", io: "input" }),
  });
});
