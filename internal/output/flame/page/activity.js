// What some threads did over time: how busy they were, and when they did something unusual.

import { MARKER } from './data.js';
import { functionCosts } from './functions.js';

/**
 * @import { Runs } from './data.js'
 * @import { Samples, Span } from './samples.js'
 * @typedef {Span & {fn: number, share: number}} Burst Buckets in which a function had far more than its usual share.
 */

const MOST_SLICES = 200;
const SLICE_SAMPLES = 20; // on average, at least
// A function stands out in a slice if it has this many samples, so much of the slice, and so many times its usual share.
const BURST_SAMPLES = 8, BURST_SHARE = 0.4, BURST_FACTOR = 5;

/**
 * The value in each bucket, of the stacks that pass a test.
 * @param {Samples} samples
 * @param {Runs} runs
 * @param {(s: number) => unknown} test
 */
export function valuesOverTime({ stacks, column }, runs, test) {
  const amounts = column.weights ? runs.weight : runs.count;
  const values = new Float64Array(runs.buckets + 1); // at first, each one's difference from the one before
  for (const s of stacks) {
    if (!test(s)) continue;
    for (let r = runs.starts[s]; r < runs.starts[s + 1]; r++) {
      values[runs.bucket[r]] += amounts[r];
      values[runs.bucket[r] + runs.length[r]] -= amounts[r];
    }
  }
  for (let b = 1; b < values.length; b++) values[b] += values[b - 1];
  return values.subarray(0, runs.buckets);
}

/**
 * Cuts time into slices, and lists the stacks and counts of the runs that start in each.
 * @param {Samples} samples
 * @param {Runs} runs
 * @param {number} width of a slice, in buckets
 */
function slicesOf({ stacks }, runs, width) {
  const slices = Array.from({ length: Math.ceil(runs.buckets / width) }, () => ({
    stacks: /** @type {number[]} */ ([]),
    runs: /** @type {number[]} */ ([]),
  }));
  for (const s of stacks) {
    for (let r = runs.starts[s]; r < runs.starts[s + 1]; r++) {
      const slice = slices[Math.floor(runs.bucket[r] / width)];
      slice.stacks.push(s);
      slice.runs.push(r);
    }
  }
  return slices;
}

/**
 * A server that is always busy has a flat timeline, so its bursts must be found by what ran.
 * @param {Samples} samples of an event, and not of waits
 * @param {Runs} runs
 */
export function findBursts(samples, runs) {
  const { places, stacks: { starts, path } } = samples.profile;
  const amounts = samples.column.weights ? runs.weight : runs.count;
  const usual = new Float64Array(places.functions.length);
  for (const { id, total } of functionCosts(samples)) usual[id] = total / samples.whole;
  // Only a rare function can have many times its share.
  const rare = places.fn.map(fn => Number(usual[fn] * BURST_FACTOR <= 1 && !(places.functions[fn] & MARKER)));

  const width = Math.ceil(runs.buckets / Math.min(MOST_SLICES, Math.max(samples.count / SLICE_SAMPLES, 1)));
  const average = samples.whole * width / runs.buckets;
  const values = new Float64Array(usual.length);
  const counts = new Float64Array(usual.length);
  const lastRun = new Int32Array(usual.length).fill(-1);
  /** @type {Burst[]} */
  const bursts = [];
  slicesOf(samples, runs, width).forEach((slice, n) => {
    /** @type {number[]} In the order of their first frames, so that a caller wins a tie with its callee. */
    const seen = [];
    let whole = 0;
    slice.runs.forEach((r, k) => {
      const s = slice.stacks[k];
      whole += amounts[r];
      for (let i = starts[s]; i < starts[s + 1]; i++) {
        if (!rare[path[i]]) continue;
        const fn = places.fn[path[i]];
        if (lastRun[fn] === r) continue;
        lastRun[fn] = r;
        if (counts[fn] === 0) seen.push(fn);
        values[fn] += amounts[r];
        counts[fn] += runs.count[r];
      }
    });
    const burst = { from: n * width, to: Math.min((n + 1) * width, runs.buckets), fn: -1, share: 0 };
    for (const fn of seen) {
      const share = values[fn] / Math.max(whole, average); // or the little that a quiet slice has would stand out
      const standsOut = counts[fn] >= BURST_SAMPLES && share >= BURST_SHARE && share >= BURST_FACTOR * usual[fn];
      if (standsOut && (burst.fn < 0 || share - usual[fn] > burst.share - usual[burst.fn])) Object.assign(burst, { fn, share });
      values[fn] = 0;
      counts[fn] = 0;
    }
    if (burst.fn >= 0) addBurst(bursts, burst);
  });
  return bursts;
}

/**
 * Joins adjacent slices, under the function that had the most of one.
 * @param {Burst[]} bursts
 * @param {Burst} burst
 */
function addBurst(bursts, burst) {
  const last = bursts.at(-1);
  if (last?.to !== burst.from) bursts.push(burst);
  else Object.assign(last, burst.share > last.share ? { ...burst, from: last.from } : { to: burst.to });
}
