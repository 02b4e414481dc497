// Finds the functions whose names match a query, and the stacks that have them.

import { KIND_BITS } from './data.js';

/**
 * @import { Profile } from './data.js'
 * @import { Span } from './samples.js'
 * @import { Tree } from './tree.js'
 */

const PATIENCE = 2000; // milliseconds for a regular expression

// It counts stacks, so recursion and nested matches count once.
export class Matches {
  /**
   * @param {Profile} profile
   * @param {boolean[]} names whether each matches
   */
  constructor({ places, stacks: { starts, path } }, names) {
    this.functions = Uint8Array.from(places.functions, frame => Number(names[frame >>> KIND_BITS]));
    const marked = places.fn.map(fn => this.functions[fn]);
    // For each stack, how far its innermost match is from the root, and its outermost from the leaf. 0 if it has none.
    this.fromRoot = new Uint32Array(starts.length - 1);
    this.fromLeaf = new Uint32Array(starts.length - 1);
    for (let s = 0; s < this.fromRoot.length; s++) {
      for (let i = starts[s]; i < starts[s + 1]; i++) {
        if (!marked[path[i]]) continue;
        this.fromRoot[s] = i - starts[s] + 1;
        this.fromLeaf[s] ||= starts[s + 1] - i;
      }
    }
  }

  /**
   * Adds up the stacks of a span that match below a depth.
   * @param {Tree} tree
   * @param {Span} span
   * @param {number} depth
   */
  sumBelow(tree, span, depth) {
    if (tree.inverted) return tree.sum(span, s => this.fromLeaf[s] > depth);
    const frames = Math.max(depth - Math.sign(tree.groups.length), 0);
    return tree.sum(span, s => this.fromRoot[s] > frames);
  }
}

// All of the worker's script.
function answerSearch() {
  addEventListener('message', (/** @type {MessageEvent<{pattern: RegExp, names: string[]}>} */ { data }) => {
    postMessage(data.names.map(name => data.pattern.test(name)));
  });
}

// A regular expression can take for ever, and only a worker can be stopped in the middle of one.
export class Searcher {
  script = URL.createObjectURL(new Blob([`(${answerSearch})()`], { type: 'text/javascript' }));
  cancel = () => {};

  /**
   * @param {Profile} profile
   * @param {(result: Matches | string) => void} onResult is given the matches, or why there are none
   */
  constructor(profile, onResult) {
    this.profile = profile;
    this.onResult = onResult;
  }

  /**
   * Ends any search under way. An empty query has no matches, for no reason.
   * @param {string} query
   * @param {boolean} isRegex
   */
  start(query, isRegex) {
    this.cancel();
    if (!query) return this.onResult('');
    if (!isRegex) {
      const lower = query.toLowerCase();
      return this.onResult(new Matches(this.profile, this.profile.names.map(name => name.toLowerCase().includes(lower))));
    }
    let pattern;
    try {
      pattern = new RegExp(query);
    } catch (error) {
      return this.onResult(`Not a regular expression: ${String(error).split(': ').at(-1)}`);
    }
    this.startWorker(pattern);
  }

  /** @param {RegExp} pattern */
  startWorker(pattern) {
    const worker = new Worker(this.script);
    const finish = (/** @type {Matches | string} */ result) => {
      this.cancel();
      this.onResult(result);
    };
    const timer = setTimeout(() => finish('This expression takes too long. Avoid a repeat inside a repeat.'), PATIENCE);
    this.cancel = () => {
      clearTimeout(timer);
      worker.onmessage = null;
      worker.terminate();
    };
    worker.onmessage = ({ data }) => finish(new Matches(this.profile, data));
    worker.onerror = ({ message }) => finish(`The search failed: ${message}`);
    worker.postMessage({ pattern, names: this.profile.names });
    this.onResult('Searching…');
  }
}
