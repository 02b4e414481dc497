// The chosen function's callers, callees and lines.

import { nameCell, shareCell } from './cells.js';
import { functionName } from './data.js';
import { byId, element } from './dom.js';
import { costsAround } from './functions.js';

/**
 * @import { Cost } from './functions.js'
 * @import { Samples } from './samples.js'
 */

const FIRST_ROWS = 4;

/**
 * A table of the first few costs, with a button for the others.
 * @param {string} id
 * @param {string[]} headings of the shares, and last of the names
 * @param {Cost[]} costs
 * @param {(cost: Cost) => HTMLElement} makeRow
 */
function section(id, headings, costs, makeRow) {
  const head = headings.map((text, i) => element('th', i + 1 < headings.length ? { className: 'cost' } : {}, text));
  const body = element('tbody', {}, ...costs.slice(0, FIRST_ROWS).map(makeRow));
  const part = element('div', { id, hidden: costs.length === 0 }, element('table', {}, element('thead', {}, element('tr', {}, ...head)), body));
  if (costs.length > FIRST_ROWS) {
    const more = element('button', { className: 'more' }, `${costs.length - FIRST_ROWS} more`);
    more.addEventListener('click', () => {
      for (const cost of costs.slice(FIRST_ROWS)) body.append(makeRow(cost));
      more.remove();
    });
    part.append(more);
  }
  return part;
}

/**
 * @param {Samples} samples
 * @param {Cost} cost
 */
function lineRow(samples, { id, self, total }) {
  const { files, places } = samples.profile;
  const file = files[places.file[id]];
  const number = places.line[id] ? `:${places.line[id]}` : '';
  const name = file ? file.slice(file.lastIndexOf('/') + 1) + number : 'unknown';
  const cell = element('td', { className: 'name', title: file + number }, element('bdi', {}, name));
  return element('tr', {}, shareCell(samples, self), shareCell(samples, total), cell);
}

/**
 * @param {Samples} samples
 * @param {number | undefined} fn
 * @param {(fn: number) => void} onChoose
 */
export function showInspector(samples, fn, onChoose) {
  const pane = byId('inspector');
  if (fn === undefined) {
    pane.replaceChildren(element('p', {}, 'Choose a function to see its callers, its callees and its hot lines.'));
    return;
  }
  const { callers, callees, lines } = costsAround(samples, fn);
  const callRow = (/** @type {Cost} */ { id, total }) =>
    element('tr', { onclick: () => onChoose(id) }, shareCell(samples, total), nameCell(samples.profile, id, 'button'));
  pane.replaceChildren(
    element('h2', {}, functionName(samples.profile, fn)),
    element('div', {}, section('callers', ['Total', 'Called by'], callers, callRow), section('callees', ['Total', 'Calls'], callees, callRow)),
    section('lines', ['Self', 'Total', 'Line'], lines, cost => lineRow(samples, cost)),
  );
  if (lines.length === 0) pane.append(element('p', {}, 'It has no samples in this selection.'));
}
