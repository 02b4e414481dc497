// Puts numbers into words.

/**
 * @import { Axis, Column } from './data.js'
 * @import { Samples, Span, Sum } from './samples.js'
 */

const numberFormat = new Intl.NumberFormat('en-US', { maximumFractionDigits: 2 });

/**
 * @param {number} value
 * @param {number} step from one unit to the next
 * @param {string[]} units
 */
function formatScaled(value, step, units) {
  let power = 0;
  while (power + 1 < units.length && value >= step ** (power + 1)) power++;
  return `${numberFormat.format(value / step ** power)} ${units[power]}`;
}

/** @param {number} nanoseconds */
export const formatTime = nanoseconds => formatScaled(nanoseconds, 1000, ['ns', 'µs', 'ms', 's']);

/**
 * @param {number} n
 * @param {string} thing
 */
export const formatCount = (n, thing) => `${numberFormat.format(n)} ${thing}${n === 1 ? '' : 's'}`;

/**
 * @param {number} value
 * @param {Column} column
 */
export function formatValue(value, { unit, weights }) {
  if (unit === 'nanoseconds') return formatTime(value);
  if (unit === 'bytes') return formatScaled(value, 1024, ['B', 'KiB', 'MiB', 'GiB']);
  if (unit === 'count') return formatCount(value, weights ? 'event' : 'sample');
  return `${numberFormat.format(value)} ${unit}`;
}

/** @param {number} change */
export const signOf = change => change > 0 ? '+' : change < 0 ? '−' : '';

/**
 * Only none reads 0%, and only all reads 100%.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  if (part === 0) return '0%';
  if (part === whole) return '100%';
  if (whole === 0) return '∞%';
  const share = (100 * part / whole).toFixed(2);
  return share === '0.00' ? '<0.01%' : share === '100.00' ? '>99.99%' : `${share}%`;
}

/**
 * The share of one sum in another, for each side of a difference.
 * @param {Samples} samples
 * @param {Sum} part
 * @param {Sum} whole
 */
export function describeShare({ isDifference, sides }, part, whole) {
  if (!isDifference) return formatShare(part.value, whole.value);
  return `${sides.plus} ${formatShare(part.plus, whole.plus)}, ${sides.minus} ${formatShare(part.minus, whole.minus)}`;
}

/**
 * The seconds from the start of the run to that of a bucket.
 * @param {Axis} axis
 * @param {number} bucket
 */
export const secondsAt = ({ width }, bucket) => bucket * width / 1e9;

/**
 * @param {Axis} axis
 * @param {Span} range
 */
export const formatRange = (axis, { from, to }) => `${secondsAt(axis, from)} to ${secondsAt(axis, to)} s`;
