// Writes codemode.schema.json from the schema that checks the config.
import { writeFileSync } from "node:fs";
import { z } from "zod";
import { configSchema } from "../src/config/settings.ts";

const schema = { title: "pi-subagent-codemode", ...z.toJSONSchema(configSchema, { target: "draft-7", io: "input" }) };
writeFileSync(new URL("../codemode.schema.json", import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);
