import * as fc from "fast-check";
import { expect, test } from "vitest";
import { calibrate, wilsonLowerBound } from "../../src/classify/calibration.ts";
import { readLabels } from "../../src/classify/labels-csv.ts";

test("the Wilson bound has its textbook values", () => {
  expect(wilsonLowerBound(81, 263)).toBeCloseTo(0.2553, 4);
  expect(wilsonLowerBound(200, 200)).toBeCloseTo(200 / (200 + 1.96 ** 2), 10);
});

test("the ECE and the threshold equal those of a plain scan", () => {
  const item = fc
    .tuple(fc.nat(200), fc.nat(200))
    .map(([level, luck]) => ({ at: level / 200, right: luck <= level + 30 }));
  let found = 0;
  const check = (items, target) => {
    const share = (some) => some.filter(({ right }) => right).length;
    const bins = Object.values(Object.groupBy(items, ({ at }) => Math.min(9, Math.floor(Math.round(at * 200) / 20))));
    const ece =
      bins.reduce((sum, bin) => sum + Math.abs(share(bin) - bin.reduce((total, { at }) => total + at, 0)), 0) /
      items.length;
    const threshold = items
      .map(({ at }) => at)
      .sort((a, b) => a - b)
      .find((floor) => {
        const above = items.filter(({ at }) => at >= floor);
        return above.length >= 150 && wilsonLowerBound(share(above), above.length) >= target;
      });
    const side = (wanted) => items.flatMap(({ at, right }) => (right === wanted ? [at] : []));
    const result = calibrate({ right: side(true), wrong: side(false) }, target);
    expect(result.ece).toBeCloseTo(ece, 9);
    expect(result.threshold?.at).toBe(threshold);
    if (threshold !== undefined) found++;
  };
  const property = fc.property(
    fc.array(item, { minLength: 400, maxLength: 600 }),
    fc.constantFrom(0.7, 0.85, 0.98),
    check,
  );
  return Promise.resolve(fc.assert(property, { seed: 7, numRuns: 30 })).then(() => expect(found).toBeGreaterThan(5));
});

test.each([
  "id,predicted,confidence,true_label\n1,needs_reply,0.58,needs_reply\n2,spam,1,other\n3,spam,0.5,\n",
  "Labels, March\r\n\r\nID;Predicted;Confidence;True Label\r\n1;Needs Reply;0,58; NEEDS-REPLY \r\n;;;\r\n2;spam;1;other\r\n3;spam;0,5;",
  'note\ttrue_label\tconfidence\tpredicted\tid\n"a\tb\nc"\tneeds_reply\t58%\tneeds_reply\t1\n\tother\t100 %\tspam\t2\n\t\t50%\tspam\t3',
])("reads %j", async (text) => {
  expect(await readLabels(text)).toMatchObject({ right: [0.58], wrong: [1], unlabelled: 1 });
});

test.each([
  ["1,a,58,a", /Row 2 \(id 1\).*"58"/],
  ["1,a,0,5,a", /Row 2.*5 cells/],
  ['1,"a,0.5,a\n2,a,1,a', /Row 2.*quote/],
])("refuses the row %j", (row, message) =>
  expect(readLabels(`id,predicted,confidence,true_label\n${row}`)).rejects.toThrow(message),
);
