import { expect, test } from "vitest";
import { HOSTS } from "../support/world.ts";
import { soak } from "./campaign.ts";

/** Chosen so that a few cases hold each engine, each form and each way of being cut short but the timeout. */
const SEED = 2429;

test.each(HOSTS)(
  "a slice of the soak campaign holds on Pi %s",
  async (host) => {
    expect(Object.keys(await soak(host, SEED, 8))).toEqual(
      expect.arrayContaining(["cancel", "disk", "kill", "reload", "resumes"]),
    );
  },
  400_000,
);
