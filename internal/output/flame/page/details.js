// The strip that describes a box of the graph.

import { INLINED, KERNEL, MARKER } from './data.js';
import { byId, element } from './dom.js';
import { hasFunction } from './functions.js';
import { sumOf } from './layout.js';
import { formatCount, formatShare, formatValue, signOf } from './words.js';

/**
 * @import { Part } from './layout.js'
 * @import { Samples, Sum } from './samples.js'
 * @import { Branch, Tree } from './tree.js'
 */

/**
 * @param {Tree} tree
 * @param {Part} part
 */
export const partName = (tree, { branch, narrow }) => narrow ? formatCount(narrow.end - narrow.first, 'narrow frame') : tree.nameOf(branch);

/** @param {Part} part */
function notesOn({ branch, narrow }) {
  if (narrow) return ['zoom in to see them'];
  const notes = [];
  if (branch.frame & KERNEL) notes.push('kernel');
  if (branch.frame & INLINED) notes.push('inlined');
  if (branch.frame & MARKER) notes.push('a marker, not a function');
  if (branch.guessed) notes.push(`${formatShare(branch.guessed, branch.value)} in guessed stacks`);
  return notes;
}

/**
 * @param {Tree} tree
 * @param {Part} part
 * @returns {[string, Sum][]}
 */
function sumsOf(tree, { branch, narrow }) {
  const sum = narrow ?? branch;
  const depth = narrow ? branch.depth + 1 : branch.depth;
  if (!tree.inverted || depth === 0) {
    if (narrow) return [['Total', sum]];
    return [['Total', sum], ['Self', tree.sum(branch, s => tree.frameAt(s, depth) < 0)]];
  }
  // Every width of an inverted graph is self cost, that of the function in the first row.
  if (depth > 1) return [['Self of the top frame, by this path', sum]];
  const fn = tree.functionOf(branch);
  if (narrow || fn === undefined) return [['Self', sum]];
  return [['Self', sum], ['Total', tree.sum(tree.root, s => hasFunction(tree.profile, s, fn))]];
}

/**
 * @param {Samples} samples
 * @param {Sum} sum
 */
function describeSum({ column, total, isDifference, sides }, sum) {
  /** @type {(value: number, whole: number) => string} */
  const both = (value, whole) => `${formatValue(value, column)} (${formatShare(value, whole)})`;
  if (!isDifference) return both(sum.value, total.value);
  const change = sum.plus - sum.minus;
  return `${signOf(change)}${formatValue(Math.abs(change), column)}: ` +
    `${sides.plus} ${both(sum.plus, total.plus)}, ${sides.minus} ${both(sum.minus, total.minus)}`;
}

/**
 * @param {Tree} tree
 * @param {Part} part
 * @param {Part} zoom
 */
export function showDetails(tree, part, zoom) {
  const figures = sumsOf(tree, part).map(([label, sum]) => [label, describeSum(tree.samples, sum)]);
  const { value } = sumOf(part);
  const zoomed = sumOf(zoom);
  if (!tree.samples.isDifference && zoomed !== tree.root && value < zoomed.value) {
    figures.push(['Of the zoom', formatShare(value, zoomed.value)]);
  }
  const name = partName(tree, part);
  byId('details').replaceChildren(
    element('div', {}, element('h2', { title: name }, name), element('p', {}, notesOn(part).join(', '))),
    element('ul', {}, ...figures.map(([label, text]) => element('li', {}, element('span', {}, label), ` ${text}`))),
  );
}
