import * as agent from "@mariozechner/pi-coding-agent";
import { current } from "./current.ts";
import { legacy } from "./legacy.ts";
import type { Release } from "./release.ts";

/** The release of Pi that has loaded us. This is the only place that asks which one it is. */
export const release: Release = agent.createCodemodeExtension === undefined ? legacy : current;
