// What each stack counts for, given an event, some threads and a range of time.

/**
 * @import { Column, Profile, Runs } from './data.js'
 * @typedef {{from: number, to: number}} Span Indexes, from one up to another.
 */

// A sum of stacks. In a difference, `minus` is the part that counts against, and `value` both sides together.
export class Sum {
  value = 0;
  minus = 0;

  get plus() { return this.value - this.minus; }

  /** @param {number} value negative if it counts against */
  add(value) {
    this.value += Math.abs(value);
    if (value < 0) this.minus -= value;
  }
}

/**
 * @param {Runs} runs
 * @param {Float64Array} amounts of the runs
 * @param {number} s a stack
 * @param {Span} range of buckets
 */
function amountIn({ starts, bucket, length }, amounts, s, { from, to }) {
  let sum = 0;
  for (let r = starts[s]; r < starts[s + 1]; r++) {
    const overlap = Math.min(to, bucket[r] + length[r]) - Math.max(from, bucket[r]);
    if (overlap > 0) sum += overlap * amounts[r];
  }
  return sum;
}

/**
 * @param {Profile} profile
 * @param {Column} column
 * @param {Span} [range] of buckets
 */
export function samplesOf(profile, column, range) {
  const { stacks, runs } = profile;
  const field = column.weights ? 'weight' : 'count';
  const values = new Float64Array(stacks.series.length);
  const counted = new Uint32Array(values.length);
  let length = 0;
  for (let s = 0; s < values.length; s++) {
    const amount = runs && range ? amountIn(runs, runs[field], s, range) : stacks[field][s];
    values[s] = amount * column.factors[stacks.series[s]];
    if (values[s] !== 0) counted[length++] = s;
  }
  return new Samples(profile, column, values, counted.subarray(0, length));
}

export class Samples {
  total = new Sum();

  /**
   * @param {Profile} profile
   * @param {Column} column
   * @param {Float64Array} values by stack; negative if it counts against
   * @param {Uint32Array} stacks those that count
   */
  constructor(profile, column, values, stacks) {
    this.profile = profile;
    this.column = column;
    this.values = values;
    this.stacks = stacks;
    this.isDifference = column.factors.some(factor => factor < 0);
    for (let n = 0; n < stacks.length; n++) this.total.add(values[stacks[n]]);
  }

  /** @param {number[]} threads */
  only(threads) {
    const { profile } = this;
    const wanted = new Uint8Array(profile.threads.length);
    for (const thread of threads) wanted[thread] = 1;
    return new Samples(profile, this.column, this.values, this.stacks.filter(s => wanted[profile.stacks.thread[s]]));
  }

  /** How many samples those stacks have in the whole run. */
  get count() { return this.stacks.reduce((sum, s) => sum + this.profile.stacks.count[s], 0); }

  /** What shares are of. A change is a share of the side that it is a change from. */
  get whole() { return this.isDifference ? this.total.minus : this.total.value; }

  /** The names of the two sides of a difference. */
  get sides() {
    const named = (/** @type {number} */ side) => this.profile.series.filter((_, i) => this.column.factors[i] === side).join(' + ');
    return { plus: named(1), minus: named(-1) };
  }
}
