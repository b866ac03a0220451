#!/usr/bin/env node
import { homedir } from "node:os";
import { join } from "node:path";
import { loadBuilt } from "../src/load-built.mjs";

const agentDir = process.env.PI_CODING_AGENT_DIR?.replace(/^~(?=$|[\\/])/, homedir) || join(homedir(), ".pi", "agent");
const { calibrateCommand } = /** @type {typeof import("../src/classify/cli.ts")} */ (await loadBuilt("calibrate"));
const { code, text } = await calibrateCommand(process.argv.slice(2), process.cwd(), agentDir);
(code === 2 ? console.error : console.log)(text);
process.exitCode = code;
