// The call tree of some samples.

import { INLINED, KIND_BITS } from './data.js';
import { Sum } from './samples.js';

/**
 * @import { Samples, Span } from './samples.js'
 * @import { Group } from './threads.js'
 */

// A frame of the tree. Its stacks are tree.order[from] up to tree.order[to].
export class Branch extends Sum {
  from = 0;
  to = 0;
  /** How much of its value is in guessed stacks. */
  guessed = 0;
  /** @type {Branch[] | null} The widest first, once Tree.children has been asked. */
  children = null;

  /**
   * @param {Branch | null} parent
   * @param {number} frame
   */
  constructor(parent, frame) {
    super();
    this.parent = parent;
    this.frame = frame;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** The frames that lead to it from the root. */
  get path() {
    const path = [];
    for (let b = /** @type {Branch} */ (this); b.parent; b = b.parent) path.push(b.frame);
    return path.reverse();
  }
}

// A tree grows only where it is looked at: most of a large one is far narrower than a pixel.
export class Tree {
  root = new Branch(null, 0);

  /**
   * @param {Samples} samples
   * @param {boolean} inverted
   * @param {Group[]} groups to keep apart, if any. Each is the outermost frame of its stacks, numbered after the names.
   */
  constructor(samples, inverted, groups) {
    const { profile } = samples;
    this.samples = samples;
    this.profile = profile;
    this.inverted = inverted;
    this.groups = groups;
    // An inverted tree ranks functions, so it must not split one by how it was called.
    this.frameMask = inverted ? ~INLINED : ~0;
    this.groupFrames = new Int32Array(profile.threads.length).fill(-1);
    groups.forEach((group, i) => {
      for (const thread of group.threads) this.groupFrames[thread] = (profile.names.length + i) << KIND_BITS;
    });

    this.order = samples.stacks.slice();
    this.root.to = this.order.length;
    for (let i = 0; i < this.order.length; i++) this.count(this.root, this.order[i]);
    // For children(): a copy of the order, each stack's child, and each frame's child.
    this.spare = new Uint32Array(this.order.length);
    this.childOfStack = new Uint32Array(this.order.length);
    this.childOfFrame = new Uint32Array((profile.names.length + groups.length) << KIND_BITS);
  }

  /**
   * @param {Branch} branch
   * @param {number} s
   */
  count(branch, s) {
    const value = this.samples.values[s];
    branch.add(value);
    if (this.profile.stacks.guessed[s]) branch.guessed += Math.abs(value);
  }

  /**
   * The frame of a stack that follows `depth` others, or -1.
   * @param {number} s
   * @param {number} depth
   */
  frameAt(s, depth) {
    const { starts, path, thread } = this.profile.stacks;
    const length = starts[s + 1] - starts[s];
    const index = this.inverted ? length - 1 - depth : depth - Math.sign(this.groups.length);
    if (index >= 0 && index < length) return this.profile.places.frame[path[starts[s] + index]] & this.frameMask;
    return index === -1 ? this.groupFrames[thread[s]] : -1;
  }

  /**
   * Sorts a branch's stacks by child. Those that end in it come last.
   * @param {Branch} branch
   */
  children(branch) {
    if (branch.children) return branch.children;
    const { order, spare, childOfStack, childOfFrame } = this;
    const { from, to, depth } = branch;
    const found = [new Branch(branch, -1)]; // the first takes the stacks that end here
    for (let i = from; i < to; i++) {
      const s = order[i];
      const frame = this.frameAt(s, depth);
      if (frame >= 0 && !childOfFrame[frame]) {
        childOfFrame[frame] = found.length;
        found.push(new Branch(branch, frame));
      }
      const child = frame < 0 ? 0 : childOfFrame[frame];
      spare[i] = s;
      childOfStack[i] = child;
      found[child].to++;
      this.count(found[child], s);
    }
    const children = found.slice(1).sort((a, b) => b.value - a.value || a.frame - b.frame);
    let next = from;
    for (const child of [...children, found[0]]) {
      const size = child.to;
      child.from = next;
      child.to = next;
      next += size;
    }
    for (let i = from; i < to; i++) order[found[childOfStack[i]].to++] = spare[i];
    for (const child of children) childOfFrame[child.frame] = 0;
    branch.children = children;
    return children;
  }

  /**
   * Returns the branch at the end of a path, if the tree has all of it.
   * @param {number[]} path
   */
  find(path) {
    let branch = this.root;
    for (const frame of path) {
      const child = this.children(branch).find(c => c.frame === (frame & this.frameMask));
      if (!child) return undefined;
      branch = child;
    }
    return branch;
  }

  /**
   * Adds up the stacks of a span that pass a test.
   * @param {Span} span
   * @param {(s: number) => unknown} test
   */
  sum({ from, to }, test) {
    const sum = new Sum();
    for (let i = from; i < to; i++) {
      if (test(this.order[i])) sum.add(this.samples.values[this.order[i]]);
    }
    return sum;
  }

  /** @param {Branch} branch */
  nameOf({ parent, frame }) {
    const { names } = this.profile;
    const index = frame >>> KIND_BITS;
    return parent ? names[index] ?? this.groups[index - names.length].name : 'all';
  }

  /**
   * The root and the groups are no function.
   * @param {Branch} branch
   */
  functionOf({ parent, frame }) { return parent ? this.profile.places.functionOfFrame.get(frame & ~INLINED) : undefined; }
}
