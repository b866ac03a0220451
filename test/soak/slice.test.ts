import { expect, test } from "vitest";
import { HOSTS } from "../support/world.ts";
import { soak } from "./campaign.ts";

test.each(HOSTS)(
  "a slice of the soak campaign holds on Pi %s",
  async (host) => {
    expect(Object.keys(await soak(host, 1, 40))).toEqual(
      expect.arrayContaining(["cancel", "disk", "kill", "reload", "resumes"]),
    );
  },
  400_000,
);
