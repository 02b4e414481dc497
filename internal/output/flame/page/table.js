// The table of functions.

import { costCells, nameCell } from './cells.js';
import { LazyList, byId, element } from './dom.js';
import { bySelf, byTotal, functionCosts } from './functions.js';

/**
 * @import { Cost } from './functions.js'
 * @import { Samples } from './samples.js'
 * @import { Matches } from './search.js'
 */

/** @type {Map<string, (a: Cost, b: Cost) => number>} Functions are numbered in the order of their names. */
const ORDERS = new Map([['self', bySelf], ['total', byTotal], ['name', (a, b) => a.id - b.id]]);

export class FunctionTable {
  scroller = byId('functions');
  /** @type {Samples | undefined} */
  samples;
  /** @type {Cost[]} */
  costs = [];
  /** @type {number | undefined} */
  chosen;
  /** @type {LazyList<Cost>} */
  list = new LazyList(this.scroller, byId('rows'), Math.ceil(screen.height / 20), cost => this.row(cost));

  /**
   * @param {(sort: string) => void} onSort is given an order, with `-` before it if it is reversed
   * @param {(fn: number) => void} onChoose
   */
  constructor(onSort, onChoose) {
    this.onChoose = onChoose;
    this.sort = '';
    for (const order of ORDERS.keys()) {
      byId(`sort-${order}`).addEventListener('click', () => onSort(order === this.sort ? `-${order}` : order));
    }
  }

  /**
   * @param {Samples} samples
   * @param {string} sort
   * @param {Matches | undefined} matches
   */
  show(samples, sort, matches) {
    if (samples !== this.samples) this.costs = functionCosts(samples);
    this.samples = samples;
    this.sort = ORDERS.has(sort.replace(/^-/, '')) ? sort : 'self';
    const reversed = this.sort.startsWith('-');
    const order = this.sort.slice(Number(reversed));
    const rows = this.costs.filter(({ id }) => !matches || matches.functions[id]).sort(ORDERS.get(order));
    this.scroller.scrollTop = 0;
    this.list.show(reversed ? rows.reverse() : rows);
    for (const key of ORDERS.keys()) {
      const direction = (key === 'name') === reversed ? 'descending' : 'ascending';
      byId(`sort-${key}`).ariaSort = key === order ? direction : null;
    }
    this.scroller.classList.toggle('difference', samples.isDifference);
  }

  /** @param {Cost} cost */
  row({ id, self, total }) {
    const samples = /** @type {Samples} */ (this.samples);
    const properties = { className: id === this.chosen ? 'chosen' : '', onclick: () => this.onChoose(id) };
    return element('tr', properties, ...costCells(samples, self), ...costCells(samples, total), nameCell(samples.profile, id, 'span'));
  }

  /** The chosen function's row, or -1. */
  get position() { return this.list.items.findIndex(({ id }) => id === this.chosen); }

  /** @param {number | undefined} fn */
  mark(fn) {
    this.chosen = fn;
    this.list.parent.querySelector('.chosen')?.classList.remove('chosen');
    this.list.parent.children[this.position]?.classList.add('chosen');
  }

  /**
   * Chooses the next row or the one before, going round at the ends.
   * @param {1 | -1} by
   */
  step(by) {
    const { items, parent } = this.list;
    if (items.length === 0) return;
    const from = this.position;
    const to = from < 0 ? 0 : (from + by + items.length) % items.length;
    this.list.grow(to + 1);
    this.onChoose(items[to].id);
    const row = /** @type {HTMLElement} */ (parent.children[to]);
    this.scroller.scrollTop = row.offsetTop - this.scroller.clientHeight / 2;
  }
}
