// Connects the lists, buttons and keys to the viewer.

import { byId, inputById } from './dom.js';
import { sumOf } from './layout.js';

/**
 * @import { State } from './address.js'
 * @import { Viewer } from './viewer.js'
 * @typedef {Record<string, () => void>} Keys
 */

/** @param {Viewer} viewer */
export function connectControls(viewer) {
  /** @type {(id: string, event: string, changes: (input: HTMLInputElement) => State) => void} */
  const on = (id, event, changes) => byId(id).addEventListener(event, () => viewer.address.change(changes(inputById(id))));
  on('event', 'change', ({ value }) => ({ event: value, narrow: '' }));
  on('thread', 'change', ({ value }) => ({ thread: value, narrow: '' }));
  on('split', 'change', ({ value }) => ({ split: value, zoom: '', narrow: '' }));
  on('view', 'change', ({ value }) => ({ view: value }));
  on('inverted', 'change', ({ checked }) => ({ inverted: checked ? '1' : '', zoom: '', narrow: '' }));
  on('reset', 'click', () => ({ zoom: '', narrow: '' }));
  on('search', 'input', ({ value }) => ({ search: value }));
  on('regex', 'change', ({ checked }) => ({ regex: checked ? '1' : '' }));
  byId('previous').addEventListener('click', () => viewer.table.step(-1));
  byId('next').addEventListener('click', () => viewer.table.step(1));

  // A control that was reached by Tab keeps the keys that work it. One that was only pointed at does not.
  let pointed = false;
  addEventListener('pointerdown', () => { pointed = true; });
  addEventListener('keydown', e => {
    if (e.key === 'Tab') pointed = false;
    if (e.ctrlKey || e.metaKey || e.altKey) return;
    const action = keysFor(viewer, /** @type {HTMLElement} */ (e.target), pointed, e.shiftKey)[e.key];
    if (!action) return;
    e.preventDefault();
    action();
  });
}

/**
 * Undoes the search, or else the zoom, or else the range.
 * @param {Viewer} viewer
 */
function clearOne({ address, view, graph }) {
  graph.scroller.focus();
  if (address.state.search) address.change({ search: '' });
  else if (sumOf(view.zoom) !== view.tree.root) address.change({ zoom: '', narrow: '' });
  else address.change({ time: '', function: '' });
}

/**
 * @param {Viewer} viewer
 * @returns {Keys}
 */
function graphKeys({ graph }) {
  const focused = (/** @type {() => void} */ action) => () => {
    graph.scroller.focus();
    action();
  };
  return {
    ArrowLeft: focused(() => graph.move(-1, 0)),
    ArrowRight: focused(() => graph.move(1, 0)),
    ArrowUp: focused(() => graph.move(0, -1)),
    ArrowDown: focused(() => graph.move(0, 1)),
    Enter: focused(() => graph.zoomToSelected()),
    Backspace: focused(() => graph.zoomOut()),
  };
}

/**
 * @param {Viewer} viewer
 * @param {HTMLElement} target
 * @param {boolean} pointed
 * @param {boolean} shift
 * @returns {Keys}
 */
function keysFor(viewer, target, pointed, shift) {
  const { table, timeline } = viewer;
  const search = inputById('search');
  const Escape = () => clearOne(viewer);
  const rows = { ArrowUp: () => table.step(-1), ArrowDown: () => table.step(1) };
  if (target === search) return { ...rows, Escape, Enter: () => table.step(shift ? -1 : 1) };

  /** @type {Keys} */
  const keys = {
    ...graphKeys(viewer),
    Escape,
    '/': () => {
      search.focus();
      search.select();
    },
    i: () => byId('inverted').click(),
    0: () => byId('reset').click(),
    n: () => table.step(1),
    N: () => table.step(-1),
  };
  if (table.scroller.contains(target)) Object.assign(keys, rows);
  if (timeline?.area.contains(target)) {
    keys.ArrowLeft = () => timeline.nudge(-1, shift);
    keys.ArrowRight = () => timeline.nudge(1, shift);
  }
  if (!pointed && target.matches('button, select, summary')) delete keys.Enter;
  if (!pointed && target.matches('select')) {
    delete keys.ArrowUp;
    delete keys.ArrowDown;
  }
  return keys;
}
