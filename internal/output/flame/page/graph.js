// Draws the flame graph, and follows the pointer and the arrow keys.

import { partName, showDetails } from './details.js';
import { byId, prepare } from './dom.js';
import { Layout, sumOf } from './layout.js';
import { Painter, ROW } from './paint.js';

/**
 * @import { Box, Part } from './layout.js'
 * @import { Look } from './paint.js'
 * @import { Matches } from './search.js'
 * @import { Tree } from './tree.js'
 */

const LATER = 150; // milliseconds until the rows that are out of view are laid out

export class Graph {
  scroller = byId('scroller');
  canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
  /** @type {Layout | undefined} */
  layout;
  /** @type {Box | undefined} Under the pointer, or where the arrow keys are. */
  selected;
  /** @type {Matches | undefined} */
  matches;
  /** @type {number | undefined} */
  chosen;
  timer = 0;

  /** @param {(part: Part) => void} onZoom */
  constructor(onZoom) {
    const { scroller, canvas } = this;
    this.onZoom = onZoom;
    let touched = false;
    canvas.addEventListener('pointerdown', e => { touched = e.pointerType === 'touch'; });
    canvas.addEventListener('pointermove', e => {
      if (e.pointerType !== 'touch') this.select(this.boxAt(e));
    });
    canvas.addEventListener('pointerleave', e => {
      if (e.pointerType !== 'touch') this.select(undefined);
    });
    canvas.addEventListener('click', e => {
      const box = this.boxAt(e);
      // A finger cannot hover, so its first tap selects. The second click of a double click would find another box.
      if (touched && box !== this.selected) this.select(box);
      else if (box && (touched || e.detail < 2)) onZoom(box);
    });
    scroller.addEventListener('scroll', () => this.draw());
    new ResizeObserver(() => this.layout && this.show(this.layout.tree, this.layout.zoom)).observe(scroller);
  }

  /**
   * @param {Tree} tree
   * @param {Part} zoom
   */
  show(tree, zoom) {
    const { scroller, layout: old } = this;
    const moved = tree !== old?.tree || zoom !== old.zoom;
    if (moved || scroller.clientWidth !== old.width) {
      this.layout = new Layout(tree, zoom, scroller.clientWidth);
      this.selected = undefined;
      this.select(undefined);
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.grow(Infinity), LATER);
    }
    if (moved) { // leave most of the window to what is below the zoom
      const y = zoom.branch.depth * ROW;
      const top = y < scroller.clientHeight / 3 ? 0 : Math.max(y - 3 * ROW, 0);
      this.grow((top + scroller.clientHeight) / ROW + 1);
      scroller.scrollTop = top;
    }
    this.draw();
  }

  /**
   * Returns the rows, of which there are at least so many if the tree has them.
   * @param {number} length
   */
  grow(length) {
    if (!this.layout) return [];
    this.layout.grow(length);
    byId('sheet').style.height = `${this.layout.rows.length * ROW}px`;
    return this.layout.rows;
  }

  /**
   * @param {Layout} layout
   * @param {Box} box
   */
  lookOf({ tree, zoom }, box) {
    const { branch, narrow } = box;
    const sum = sumOf(box);
    const fn = narrow ? undefined : tree.functionOf(branch);
    /** @type {Look} */
    const look = { label: partName(tree, box), neutral: fn === undefined, faded: box.row < zoom.branch.depth };
    if (tree.samples.isDifference) look.balance = (sum.plus - sum.minus) / sum.value;
    if (fn !== undefined) {
      look.kind = branch.frame;
      look.guessed = branch.guessed / branch.value;
      look.chosen = fn === this.chosen;
    }
    if (this.matches) {
      look.matched = narrow ? this.matches.sumBelow(tree, narrow, branch.depth).value / narrow.value : this.matches.functions[fn ?? -1];
      look.faded = !look.matched;
    }
    return look;
  }

  draw() {
    const { layout } = this;
    if (!layout) return;
    const top = Math.round(this.scroller.scrollTop);
    const height = this.scroller.clientHeight;
    const end = Math.ceil((top + height) / ROW);
    const painter = new Painter(prepare(this.canvas, layout.width, height));
    for (const row of this.grow(end + 1).slice(Math.floor(top / ROW), end)) {
      for (const box of row) painter.frame(this.lookOf(layout, box), box.x, box.row * ROW - top, box.width);
    }
  }

  /** @param {MouseEvent} event */
  boxAt({ clientX, clientY }) {
    const sheet = byId('sheet').getBoundingClientRect();
    const x = clientX - sheet.left;
    return this.layout?.rows[Math.floor((clientY - sheet.top) / ROW)]?.find(box => box.x <= x && x < box.x + box.width);
  }

  /**
   * Outlines a box and describes it. With none, the zoom is described.
   * @param {Box | undefined} box
   */
  select(box) {
    const { layout } = this;
    if (!layout || box && box === this.selected) return;
    this.selected = box;
    const outline = byId('outline');
    outline.hidden = !box;
    this.canvas.classList.toggle('pointing', !!box);
    if (box) Object.assign(outline.style, { left: `${box.x}px`, top: `${box.row * ROW}px`, width: `${box.width}px`, height: `${ROW - 1}px` });
    showDetails(layout.tree, box ?? layout.zoom, layout.zoom);
  }

  /**
   * Selects a box, and scrolls until it and the rows on either side are in view.
   * @param {Box | undefined} box
   */
  reveal(box) {
    this.select(box);
    if (!box) return;
    const { scroller } = this;
    this.grow(box.row + 2);
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, (box.row + 2) * ROW - scroller.clientHeight), (box.row - 1) * ROW);
  }

  revealZoom() { this.reveal(this.layout?.rows[this.layout.zoom.branch.depth]?.[0]); }

  /**
   * Reveals the widest box of a function, if it has any.
   * @param {number} fn
   */
  revealFunction(fn) {
    const boxes = this.grow(Infinity).flat().filter(box => !box.narrow && this.layout?.tree.functionOf(box.branch) === fn);
    this.reveal(boxes.sort((a, b) => b.width - a.width)[0]);
  }

  /**
   * Moves the selection along its row, or to the row above or below.
   * @param {number} across
   * @param {number} down
   */
  move(across, down) {
    const from = this.selected;
    if (!from) return this.revealZoom();
    const row = this.grow(from.row + 2)[from.row + down] ?? [];
    const parentOf = (/** @type {Box} */ box) => box.narrow ? box.branch : box.branch.parent;
    const to = across ? row[row.indexOf(from) + across]
      : row.find(box => down > 0 ? !from.narrow && parentOf(box) === from.branch : box.branch === parentOf(from));
    this.reveal(to ?? from);
  }

  zoomToSelected() {
    if (this.selected) this.onZoom(this.selected);
    this.revealZoom();
  }

  zoomOut() {
    if (!this.layout) return;
    const { branch, narrow } = this.layout.zoom;
    this.onZoom({ branch: narrow ? branch : branch.parent ?? branch });
    this.revealZoom();
  }
}
