import { plural } from "../base/text.ts";
import { type Bin, type Calibration, MIN_COVERED } from "./calibration.ts";
import type { Labels } from "./labels-csv.ts";

const BAR_WIDTH = 30;

function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

function drawBin({ lower, upper, n, mean_confidence, accuracy }: Bin): string {
  const cells: string[] = Array.from({ length: BAR_WIDTH }, (_, index) =>
    index < Math.round(accuracy * BAR_WIDTH) ? "█" : "·",
  );
  cells[Math.min(BAR_WIDTH - 1, Math.floor(mean_confidence * BAR_WIDTH))] = "|";
  return `${lower.toFixed(1)}–${upper.toFixed(1)} ${String(n).padStart(8)} ${percent(mean_confidence).padStart(8)} ${percent(accuracy).padStart(7)}  ${cells.join("")}`;
}

export function describeCalibration(found: Calibration, labels: Labels, target: number, maxEce: number): string[] {
  const { n, accuracy, ece, bins, certain, threshold } = found;
  const foreign = [...labels.foreign].slice(0, 5).map(([label, count]) => `"${label}" (${count})`);
  let verdict = `No threshold: at no confidence do ${MIN_COVERED} or more items reach a lower bound of ${percent(target)}. Every item goes to a person.`;
  if (ece > maxEce)
    verdict = `No threshold: the ECE is above ${maxEce}, so the model's confidence cannot be trusted. Every item goes to a person.`;
  else if (threshold) {
    verdict = `Threshold ${threshold.at}: coverage ${percent(threshold.n / n)} (${threshold.n} items), accuracy ${percent(threshold.accuracy)}, lower bound ${percent(threshold.lowerBound)} (target ${percent(target)}).`;
  }
  return [
    `${plural(n, "labelled row")}${labels.unlabelled > 0 ? `; ${labels.unlabelled} not yet labelled, skipped` : ""}.`,
    ...(foreign.length > 0 ? [`True labels that are not in the taxonomy count as misses: ${foreign.join(", ")}.`] : []),
    `Accuracy ${percent(accuracy)}, ECE ${ece.toFixed(4)}.`,
    "",
    "bin        items  claimed   right  reliability (█ right, | claimed)",
    ...bins.map(drawBin),
    "",
    certain.n > 0
      ? `Claims of 99% or more: ${certain.right} of ${certain.n} right (${percent(certain.right / certain.n)}).`
      : "Claims of 99% or more: none.",
    verdict,
  ];
}
