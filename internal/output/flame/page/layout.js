// Lays a tree out in rows of boxes.

import { Sum } from './samples.js';

/**
 * @import { Span } from './samples.js'
 * @import { Branch, Tree } from './tree.js'
 *
 * @typedef {Sum & Span & {first: number, end: number}} Narrow Some children of a branch, as one span of stacks.
 * @typedef {{branch: Branch, narrow?: Narrow}} Part A branch or, if it has `narrow`, those of its children.
 * @typedef {Part & {x: number, width: number, row: number}} Box
 */

const NARROWEST = 2; // pixels; narrower siblings share boxes
const LEAST_ZOOM = 8; // a shared box is at most this part of the width, so that a few clicks reach any frame in it

/**
 * @param {Branch[]} children
 * @param {number} first
 * @param {number} end
 * @returns {Narrow}
 */
export function narrowChildren(children, first, end) {
  const sum = new Sum();
  for (const child of children.slice(first, end)) {
    sum.value += child.value;
    sum.minus += child.minus;
  }
  return Object.assign(sum, { from: children[first].from, to: children[end - 1].to, first, end });
}

/** @param {Part} part */
export const sumOf = part => part.narrow ?? part.branch;

export class Layout {
  /** @type {Box[][]} */
  rows = [];

  /**
   * @param {Tree} tree
   * @param {Part} zoom which fills the width
   * @param {number} width
   */
  constructor(tree, zoom, width) {
    this.tree = tree;
    this.zoom = zoom;
    this.width = width;
    this.scale = width / sumOf(zoom).value;
    this.complete = tree.root.value === 0 || width === 0;
    if (this.complete) return;
    for (let branch = /** @type {Branch | null} */ (zoom.branch); branch; branch = branch.parent) {
      this.rows.push([{ branch, x: 0, width, row: branch.depth }]);
    }
    this.rows.reverse();
  }

  /**
   * Adds rows until there are so many, or no more.
   * @param {number} length
   */
  grow(length) {
    while (!this.complete && this.rows.length < length) {
      const boxes = this.rows[this.rows.length - 1].flatMap(box => box.narrow ? [] : this.below(box));
      this.complete = boxes.length === 0;
      if (!this.complete) this.rows.push(boxes);
    }
  }

  /** @param {Box} parent */
  below({ branch, x, row }) {
    const children = this.tree.children(branch);
    const shown = branch === this.zoom.branch && this.zoom.narrow || { first: 0, end: children.length };
    /** @type {Box[]} */
    const boxes = [];
    for (let i = shown.first; i < shown.end;) {
      /** @type {Part} */
      const part = children[i].value * this.scale >= NARROWEST ? { branch: children[i] } : { branch, narrow: this.share(children, i, shown.end) };
      const width = sumOf(part).value * this.scale;
      boxes.push({ ...part, x, width, row: row + 1 });
      x += width;
      i = part.narrow?.end ?? i + 1;
    }
    return boxes;
  }

  /**
   * Fills one shared box.
   * @param {Branch[]} children
   * @param {number} first
   * @param {number} limit
   */
  share(children, first, limit) {
    let end = first;
    for (let width = 0; end < limit && width < this.width / LEAST_ZOOM; end++) width += children[end].value * this.scale;
    return narrowChildren(children, first, end);
  }
}
