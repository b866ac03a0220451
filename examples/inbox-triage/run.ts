// The whole loop, offline: classify, sample, label, calibrate, route. An argument sets the size of the mailbox.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Papa from "papaparse";
import { startPi } from "../../test/support/rpc.ts";
import { createWorld, ROOT } from "../../test/support/world.ts";
import { generateMailbox } from "./mailbox.ts";

const here = (file: string): string => join(import.meta.dirname, file);
const size = process.argv[2] ?? "2000";
const mailbox = generateMailbox(Number(size));
const messageOf = (text: string) => mailbox[Number(/\(ref (\d+)\)/.exec(text)?.[1]) - 1];

const world = await createWorld();
world.config({ readOnly: true });
world.agentFile("taxonomies/client_email_v1.json", readFileSync(here("client_email_v1.json"), "utf8"));
world.model.child = ({ prompt }) => {
  const { kind, subject } = messageOf(prompt);
  return {
    answer: subject === "Following up" ? { label: "newsletter", confidence: 0.4 } : { label: kind, confidence: 0.99 },
  };
};

async function calibrate(...args: string[]): Promise<void> {
  const { code, stdout, stderr } = await world.exec([
    process.execPath,
    join(ROOT, "bin/codemode-calibrate.mjs"),
    ...args,
    "--taxonomy",
    "client_email_v1",
  ]);
  if (code !== 0) throw new Error(stdout + stderr);
  console.log(stdout.replaceAll(`${world.home}/`, ""));
}

try {
  console.log("A real Pi under readOnly. The mailbox is generated and the model is SCRIPTED, on loopback.\n");
  const pi = await startPi(world, ["-e", here("extension.ts")], { MAILBOX_SIZE: size });
  const triage = async (): Promise<void> => {
    const { text, isError, details } = await pi.run(readFileSync(here("triage.ts"), "utf8"));
    if (isError) throw new Error(text);
    console.log(`${text}\n(engine: ${details.engine})\n`);
  };

  console.log("1. Classify. With no calibration, everything goes to a person.");
  await triage();
  console.log("2. Sample.");
  await calibrate("--sample", "600", "--out", "sample.csv");
  console.log("3. Label. A person would do this; here the generator's own labels are filled in.\n");
  const { data } = Papa.parse(world.read("sample.csv"), { header: true, skipEmptyLines: true });
  world.write("sample.csv", Papa.unparse(data.map((row) => ({ ...row, true_label: messageOf(row.text).kind }))));
  console.log("4. Calibrate.");
  await calibrate("sample.csv");
  console.log("5. Route.");
  await triage();
} finally {
  await world.close();
}
