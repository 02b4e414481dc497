// The cells of tables of costs.

import { KERNEL, functionName } from './data.js';
import { element } from './dom.js';
import { formatShare, formatValue, signOf } from './words.js';

/**
 * @import { Profile } from './data.js'
 * @import { Samples } from './samples.js'
 */

/**
 * A cost's share, with a bar behind it. Its title is the cost.
 * @param {Samples} samples
 * @param {number} cost
 */
export function shareCell({ column, whole, isDifference }, cost) {
  const sign = isDifference ? signOf(cost) : '';
  const size = Math.abs(cost);
  const share = element('td', { className: cost < 0 ? 'share less' : 'share', title: sign + formatValue(size, column) }, sign + formatShare(size, whole));
  share.style.setProperty('--share', `${whole ? 100 * size / whole : 0}%`);
  return share;
}

/**
 * A cost and its share.
 * @param {Samples} samples
 * @param {number} cost
 */
export function costCells(samples, cost) {
  const share = shareCell(samples, cost);
  return [element('td', { className: 'amount' }, share.title), share];
}

/**
 * @param {Profile} profile
 * @param {number} fn
 * @param {'span' | 'button'} tag
 */
export function nameCell(profile, fn, tag) {
  const name = functionName(profile, fn);
  const className = profile.places.functions[fn] & KERNEL ? 'name kernel' : 'name';
  return element('td', { className, title: name }, element(tag, {}, name));
}
