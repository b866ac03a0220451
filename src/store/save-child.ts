import { writeWhole } from "../base/files.ts";
import type { Places } from "./paths.ts";
import { childPath } from "./paths.ts";
import type { ChildRecord } from "./records.ts";

/** Rewrites the record of a child whose run has ended. May throw. */
export function saveChild(places: Places, child: ChildRecord): void {
  writeWhole(childPath(places, child.runId), JSON.stringify(child));
}
