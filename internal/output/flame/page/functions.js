// Adds up samples by function, and around one function. A stack counts once for each, however it recurses.

/**
 * @import { Profile } from './data.js'
 * @import { Samples } from './samples.js'
 * @typedef {{id: number, self: number, total: number}} Cost Of a function or a place. In a difference it is the change.
 */

class Costs {
  /** @param {number} size */
  constructor(size) {
    this.self = new Float64Array(size);
    this.total = new Float64Array(size);
    this.lastStack = new Int32Array(size).fill(-1);
  }

  /**
   * @param {number} id
   * @param {number} s a stack that has it
   * @param {number} value
   */
  add(id, s, value) {
    if (this.lastStack[id] === s) return;
    this.lastStack[id] = s;
    this.total[id] += value;
  }

  list() {
    /** @type {Cost[]} */
    const costs = [];
    for (let id = 0; id < this.total.length; id++) {
      if (this.lastStack[id] >= 0) costs.push({ id, self: this.self[id], total: this.total[id] });
    }
    return costs;
  }
}

/** @type {(a: Cost, b: Cost) => number} */
export const byTotal = (a, b) => Math.abs(b.total) - Math.abs(a.total) || a.id - b.id;

/** @type {(a: Cost, b: Cost) => number} */
export const bySelf = (a, b) => Math.abs(b.self) - Math.abs(a.self) || byTotal(a, b);

/** @param {Samples} samples */
export function functionCosts({ profile, stacks, values }) {
  const { starts, path } = profile.stacks;
  const { fn, functions } = profile.places;
  const costs = new Costs(functions.length);
  for (let n = 0; n < stacks.length; n++) {
    const s = stacks[n];
    const value = values[s];
    const end = starts[s + 1];
    for (let i = starts[s]; i < end; i++) costs.add(fn[path[i]], s, value);
    if (end > starts[s]) costs.self[fn[path[end - 1]]] += value;
  }
  return costs.list();
}

/**
 * @param {Profile} profile
 * @param {number} s
 * @param {number} fn
 */
export function hasFunction({ stacks: { starts, path }, places }, s, fn) {
  for (let i = starts[s]; i < starts[s + 1]; i++) {
    if (places.fn[path[i]] === fn) return true;
  }
  return false;
}

/**
 * Returns, for each place of a function, the first that has the same line. Its inlined and real calls have places of their own.
 * @param {Profile} profile
 * @param {number} chosen
 */
function linesOf({ places }, chosen) {
  const lines = new Int32Array(places.fn.length).fill(-1);
  /** @type {Map<string, number>} */
  const firsts = new Map();
  places.fn.forEach((fn, place) => {
    if (fn !== chosen) return;
    const key = `${places.file[place]}:${places.line[place]}`;
    lines[place] = firsts.get(key) ?? place;
    firsts.set(key, lines[place]);
  });
  return lines;
}

/**
 * A function's callers and callees, which are functions, and its lines, which are places.
 * @param {Samples} samples
 * @param {number} chosen
 */
export function costsAround({ profile, stacks, values }, chosen) {
  const { starts, path } = profile.stacks;
  const { fn, functions } = profile.places;
  const lineOf = linesOf(profile, chosen);
  const callers = new Costs(functions.length);
  const callees = new Costs(functions.length);
  const lines = new Costs(fn.length);
  for (let n = 0; n < stacks.length; n++) {
    const s = stacks[n];
    const end = starts[s + 1];
    for (let i = starts[s]; i < end; i++) {
      const line = lineOf[path[i]];
      if (line < 0) continue;
      lines.add(line, s, values[s]);
      if (i > starts[s]) callers.add(fn[path[i - 1]], s, values[s]);
      if (i + 1 < end) callees.add(fn[path[i + 1]], s, values[s]);
      else lines.self[line] += values[s];
    }
  }
  return { callers: callers.list().sort(byTotal), callees: callees.list().sort(byTotal), lines: lines.list().sort(byTotal) };
}
