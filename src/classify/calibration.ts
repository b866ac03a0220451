export const MIN_ROWS = 400;
export const MIN_COVERED = 150;
const BINS = 10;
const Z = 1.96;

/** Labelled predictions: the confidences of the right ones, and of the wrong ones. */
export interface Labelled {
  right: number[];
  wrong: number[];
}

export interface Bin {
  lower: number;
  upper: number;
  n: number;
  mean_confidence: number;
  accuracy: number;
}

export interface Threshold {
  at: number;
  n: number;
  accuracy: number;
  lowerBound: number;
}

export interface Calibration {
  n: number;
  accuracy: number;
  ece: number;
  bins: Bin[];
  /** Claims of 99% or more. */
  certain: { n: number; right: number };
  /** The first that reaches the target, whatever the ECE. */
  threshold?: Threshold;
}

export function wilsonLowerBound(right: number, n: number): number {
  const p = right / n;
  const spread = Z * Math.sqrt((p * (1 - p)) / n + Z ** 2 / (4 * n ** 2));
  return (p + Z ** 2 / (2 * n) - spread) / (1 + Z ** 2 / n);
}

/** How many of the sorted values are at or above `floor`. */
function countFrom(sorted: Float64Array, floor: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as number) < floor) low = middle + 1;
    else high = middle;
  }
  return sorted.length - low;
}

export function calibrate(labelled: Labelled, target: number): Calibration {
  const right = Float64Array.from(labelled.right).sort();
  const all = Float64Array.from(labelled.right.concat(labelled.wrong)).sort();
  const from = (floor: number): { n: number; right: number } => ({
    n: countFrom(all, floor),
    right: countFrom(right, floor),
  });

  const bins: Bin[] = [];
  for (let index = 0; index < BINS; index++) {
    const [lower, upper] = [index / BINS, (index + 1) / BINS];
    const [here, above] = [from(lower), index === BINS - 1 ? { n: 0, right: 0 } : from(upper)];
    const n = here.n - above.n;
    const sum = all.subarray(all.length - here.n, all.length - above.n).reduce((total, value) => total + value, 0);
    if (n > 0) bins.push({ lower, upper, n, mean_confidence: sum / n, accuracy: (here.right - above.right) / n });
  }
  const ece = bins.reduce((total, bin) => total + bin.n * Math.abs(bin.accuracy - bin.mean_confidence), 0) / all.length;

  // Only the candidates are rounded. Items count by their own confidence, as they will when they are routed.
  let threshold: Threshold | undefined;
  for (const at of new Set(all.map((value) => Math.round(value * 1000) / 1000))) {
    const covered = from(at);
    if (covered.n < MIN_COVERED) break;
    const lowerBound = wilsonLowerBound(covered.right, covered.n);
    if (lowerBound < target) continue;
    threshold = { at, n: covered.n, accuracy: covered.right / covered.n, lowerBound };
    break;
  }
  return { n: all.length, accuracy: right.length / all.length, ece, bins, certain: from(0.99), threshold };
}
