// How a frame looks. Each kind has a mark as well as a colour.

import { INLINED, KERNEL, MARKER } from './data.js';
import { element, prepare } from './dom.js';
import { isDark, themeColour } from './theme.js';

/**
 * @import { Samples } from './samples.js'
 *
 * @typedef {object} Look
 * @property {string} label
 * @property {number} [kind] the bits of a frame
 * @property {boolean} [neutral] it is no one function
 * @property {number} [balance] in a difference, from 1 (only the first side has it) to -1
 * @property {number} [guessed] the share of its width to stripe
 * @property {number} [matched] the share of its width to highlight
 * @property {boolean} [faded] it is outside the zoom, or the search
 * @property {boolean} [chosen] it is the chosen function
 */

export const ROW = 18; // pixels, with the gap below a frame
export const FONT = '12px system-ui, sans-serif';

/**
 * From 0 to 1, so that a function has one shade wherever it is.
 * @param {string} name
 */
function shadeOf(name) {
  let hash = 0;
  for (let i = Math.max(0, name.length - 24); i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 24) / 255;
}

/**
 * @param {Look} look
 * @param {boolean} dark
 */
function colourOf({ label, kind = 0, neutral, balance }, dark) {
  /** @type {(hue: number, saturation: number, strength: number) => string} Strength is the distance from the page's colour. */
  const colour = (hue, saturation, strength) =>
    dark ? `hsl(${hue} ${saturation * 0.65}% ${15 + strength * 0.62}%)` : `hsl(${hue} ${saturation}% ${100 - strength}%)`;
  if (balance) return colour(balance > 0 ? 20 : 212, 90, 11 + 21 * Math.sqrt(Math.abs(balance)));
  if (balance === 0 || neutral || kind & MARKER) return colour(220, 8, 14);
  const shade = shadeOf(label);
  const strength = kind & INLINED ? 18 : 32;
  return kind & KERNEL ? colour(182 + 30 * shade, 62, strength) : colour(14 + 34 * shade, 92, strength);
}

export class Painter {
  dark = isDark();
  ink = this.dark ? '#f4f5f7' : '#16181d';
  match = themeColour('match');
  focus = themeColour('focus');
  font = '';

  /** @param {CanvasRenderingContext2D} context */
  constructor(context) {
    this.context = context;
    this.stripes = this.pattern(7, 7, c => {
      for (let i = 0; i < 7; i++) c.fillRect(i, 6 - i, 1, 1);
    });
    this.dots = this.pattern(4, 1, c => c.fillRect(0, 0, 2, 1));
  }

  /**
   * @param {number} width
   * @param {number} height
   * @param {(context: OffscreenCanvasRenderingContext2D) => void} draw
   */
  pattern(width, height, draw) {
    const context = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(width, height).getContext('2d'));
    context.fillStyle = `${this.ink}88`;
    draw(context);
    return /** @type {CanvasPattern} */ (this.context.createPattern(context.canvas, 'repeat'));
  }

  /**
   * @param {string | CanvasPattern} style
   * @param {[x: number, y: number, width: number, height: number]} rectangle
   */
  fill(style, ...rectangle) {
    this.context.fillStyle = style;
    this.context.fillRect(...rectangle);
  }

  /**
   * @param {Look} look
   * @param {number} left
   * @param {number} y
   * @param {number} span
   */
  frame(look, left, y, span) {
    const c = this.context;
    const { kind = 0, matched, guessed } = look;
    const height = ROW - 1;
    const x = Math.round(left);
    const whole = Math.max(Math.round(left + span) - x, 1);
    const width = whole > 2 ? whole - 1 : whole;
    c.globalAlpha = look.faded ? 0.4 : 1;
    this.fill(colourOf(look, this.dark), x, y, width, height);
    if (matched) {
      c.globalAlpha = 1;
      this.fill(this.match, x, y, Math.max(width * matched, 1), height);
    }
    if (guessed) this.fill(this.stripes, x, y, width * guessed, height);
    if (kind & KERNEL) this.fill(`${this.ink}99`, x, y, width, 2);
    if (kind & INLINED) this.fill(this.dots, x, y + height - 1, width, 1);
    if (look.chosen || kind & MARKER && width > 2) {
      const line = look.chosen ? 2 : 1;
      c.lineWidth = line;
      c.strokeStyle = look.chosen ? this.focus : this.ink;
      c.strokeRect(x + line / 2, y + line / 2, width - line, height - line);
    }
    if (width >= 24) this.label(look, x + 3, y + height / 2 + 1, width - 6);
  }

  /**
   * @param {Look} look
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  label({ label, kind = 0, balance = 0, matched, faded }, x, y, room) {
    const c = this.context;
    const font = `${kind & INLINED ? 'italic ' : ''}${kind & MARKER || matched === 1 ? 'bold ' : ''}${FONT}`;
    if (font !== this.font) c.font = font;
    this.font = font;
    c.globalAlpha = faded ? 0.7 : 1;
    c.fillStyle = this.ink;
    const sign = balance > 0 ? '▲ ' : balance < 0 ? '▼ ' : '';
    let text = fitText(c, sign + label, room);
    // A Go name starts with its package's path, which says the least.
    if (text.endsWith('…')) text = fitText(c, sign + label.replace(/^[\w./-]+\//, ''), room);
    c.fillText(text, x, y);
  }
}

/**
 * Cuts a label short. Measuring is slow, so each try goes by how far off the last was.
 * @param {CanvasRenderingContext2D} context
 * @param {string} label
 * @param {number} room
 */
export function fitText(context, label, room) {
  let length = Math.min(label.length, Math.ceil(room / 4));
  while (length > 0) {
    const text = length < label.length ? `${label.slice(0, length)}…` : label;
    const { width } = context.measureText(text);
    if (width <= room) return text;
    length = Math.min(length - 1, Math.floor(length * room / width));
  }
  return '';
}

/**
 * The legend's entries, painted as frames are.
 * @param {Samples} samples
 */
export function legendOf({ isDifference, sides }) {
  const balance = isDifference ? 0 : undefined;
  /** @type {[string, Partial<Look>][]} */
  const colours = isDifference
    ? [[`more in ${sides.plus}`, { balance: 1, label: '' }], [`more in ${sides.minus}`, { balance: -1, label: '' }], ['same', {}]]
    : [['user', {}]];
  /** @type {[string, Partial<Look>][]} */
  const marks = [
    ['kernel', { kind: KERNEL }], ['inlined', { kind: INLINED }], ['marker', { kind: MARKER }],
    ['guessed', { guessed: 1 }], ['match', { matched: 1 }],
  ];
  return [...colours, ...marks].map(([name, look]) => {
    const canvas = element('canvas', {});
    new Painter(prepare(canvas, 30, ROW - 1)).frame({ label: 'fn', balance, ...look }, 0, 0, 30);
    return element('li', {}, canvas, name);
  });
}
