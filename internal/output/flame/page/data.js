// Unpacks the profile. data.go describes the format.

// A frame is the index of a name above these bits, as in package fold.
export const INLINED = 1, KERNEL = 2, MARKER = 4, GUESS = 8, KIND_BITS = 4;

/**
 * @typedef {{type: string, unit: string, weights: boolean, factors: number[]}} Column
 * @typedef {{pid: number, tid: number, comm: string}} Thread
 * @typedef {{width: number, buckets: number}} Axis The width of a bucket is in nanoseconds.
 *
 * @typedef {object} Header
 * @property {string[]} series
 * @property {boolean[]} waits whether each series is of waits
 * @property {Column[]} columns
 * @property {number} defaultColumn
 * @property {Thread[]} threads
 * @property {string[]} [warnings]
 * @property {string[]} [comments]
 * @property {string} [start]
 * @property {number} duration
 * @property {Axis} [axis]
 * @property {string[]} names
 * @property {string[]} files
 *
 * @typedef {ReturnType<typeof readPlaces>} Places
 * @typedef {ReturnType<typeof readRuns>} Runs
 * @typedef {Header & {places: Places, stacks: ReturnType<typeof readStacks>, runs?: Runs}} Profile
 */

/** @param {string} base64 */
export async function inflate(base64) {
  const binary = atob(base64);
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < packed.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class ListReader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) { this.bytes = bytes; }

  varint() {
    let byte = this.bytes[this.at++];
    const negative = byte & 1;
    let value = (byte & 127) >> 1;
    for (let scale = 64; byte > 127; scale *= 128) { // a shift would stop at 32 bits
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    return negative ? -value - 1 : value;
  }

  indexes() {
    const list = new Uint32Array(this.varint());
    for (let i = 0; i < list.length; i++) list[i] = this.varint();
    return list;
  }

  amounts() {
    const list = new Float64Array(this.varint());
    for (let i = 0; i < list.length; i++) list[i] = this.varint();
    return list;
  }
}

/**
 * Returns where each of some adjacent parts starts, and where the last ends.
 * @param {Uint32Array} sizes
 */
function startsOf(sizes) {
  const starts = new Uint32Array(sizes.length + 1);
  for (let i = 0; i < sizes.length; i++) starts[i + 1] = starts[i] + sizes[i];
  return starts;
}

/**
 * A place is a line of a function. A function is its inlined and its real calls: `functions` has each one's frame.
 * @param {ListReader} reader
 */
function readPlaces(reader) {
  const frame = reader.indexes();
  const file = reader.indexes();
  const line = reader.indexes();
  const functions = [...new Set(frame.map(f => f & ~INLINED))].sort((a, b) => a - b);
  const functionOfFrame = new Map(functions.map((f, i) => [f, i]));
  const fn = frame.map(f => functionOfFrame.get(f & ~INLINED) ?? 0);
  return { frame, file, line, fn, functions, functionOfFrame };
}

/**
 * Stack s is path[starts[s]] up to path[starts[s + 1]]: its places, the outermost first.
 * @param {ListReader} reader
 * @param {Places} places
 */
function readStacks(reader, places) {
  const series = reader.indexes();
  const thread = reader.indexes();
  const count = reader.amounts();
  const weight = reader.amounts();
  const shared = reader.indexes();
  const own = reader.indexes();
  const steps = reader.indexes();
  const firsts = reader.indexes();

  const starts = startsOf(shared.map((n, s) => n + own[s]));
  const path = new Uint32Array(starts[series.length]);
  const successors = Array.from({ length: places.frame.length + 1 }, () => /** @type {number[]} */ ([]));
  const guessed = new Uint8Array(series.length);
  let nextStep = 0;
  let nextFirst = 0;
  let guessDepth = Infinity; // of the first marker of a guess in the stack before
  for (let s = 0; s < series.length; s++) {
    const start = starts[s];
    if (shared[s]) path.copyWithin(start, starts[s - 1], starts[s - 1] + shared[s]);
    if (guessDepth >= shared[s]) guessDepth = Infinity;
    for (let i = start + shared[s]; i < starts[s + 1]; i++) {
      const known = successors[i > start ? path[i - 1] + 1 : 0];
      const step = steps[nextStep++] || known.push(firsts[nextFirst++]);
      path[i] = known[step - 1];
      if (places.frame[path[i]] & GUESS) guessDepth = Math.min(guessDepth, i - start);
    }
    guessed[s] = Number(guessDepth < Infinity);
  }
  return { series, thread, count, weight, guessed, starts, path };
}

/**
 * A run is a count and a weight in each of `length` buckets. Stack s has the runs from starts[s] up to starts[s + 1].
 * @param {ListReader} reader
 * @param {Axis} axis
 */
function readRuns(reader, axis) {
  const starts = startsOf(reader.indexes());
  const bucket = reader.indexes();
  const length = reader.indexes();
  const count = reader.amounts();
  const weight = reader.amounts();
  for (let s = 0; s + 1 < starts.length; s++) {
    for (let r = starts[s] + 1; r < starts[s + 1]; r++) bucket[r] = (bucket[r] + bucket[r - 1]) % axis.buckets;
  }
  return { ...axis, starts, bucket, length, count, weight };
}

/**
 * @param {Uint8Array} bytes
 * @returns {Profile}
 */
export function readProfile(bytes) {
  const end = bytes.indexOf('\n'.charCodeAt(0));
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const reader = new ListReader(bytes.subarray(end + 1));
  const places = readPlaces(reader);
  const stacks = readStacks(reader, places);
  return { ...header, places, stacks, runs: header.axis && readRuns(reader, header.axis) };
}

/**
 * @param {Profile} profile
 * @param {number} fn
 */
export function functionName({ names, places }, fn) { return names[places.functions[fn] >>> KIND_BITS]; }
