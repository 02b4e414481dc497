// Finds and makes elements.

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = id => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Strings become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * Sizes and clears a canvas, and returns a context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepare(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = 'middle';
  return context;
}

/**
 * A list that makes its rows only as it is scrolled to them.
 * @template Item
 */
export class LazyList {
  /** @type {Item[]} */
  items = [];

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLElement} parent of the rows
   * @param {number} batch how many rows more than fill the scroller
   * @param {(item: Item) => HTMLElement} makeRow
   */
  constructor(scroller, parent, batch, makeRow) {
    this.scroller = scroller;
    this.parent = parent;
    this.batch = batch;
    this.makeRow = makeRow;
    scroller.addEventListener('scroll', () => {
      if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) this.grow(parent.children.length + batch);
    });
  }

  /** @param {Item[]} items */
  show(items) {
    this.items = items;
    this.parent.replaceChildren();
    this.grow(this.batch);
  }

  /** @param {number} length */
  grow(length) {
    for (const item of this.items.slice(this.parent.children.length, length)) this.parent.append(this.makeRow(item));
  }
}
