// One row of the timeline: all threads, a process or a thread.

import { findBursts, valuesOverTime } from './activity.js';
import { functionName } from './data.js';
import { element, prepare } from './dom.js';
import { FONT, fitText } from './paint.js';
import { themeColour } from './theme.js';
import { formatRange, formatShare, formatValue } from './words.js';

/**
 * @import { Burst } from './activity.js'
 * @import { Runs } from './data.js'
 * @import { Samples } from './samples.js'
 * @import { Matches } from './search.js'
 * @import { Group } from './threads.js'
 */

const BAR_PIXELS = 3; // at least
const BAR_SAMPLES = 8; // on average over the whole run, at least: fewer would draw only the rhythm of the sampling
const LABEL_PIXELS = 200;

export class Lane {
  canvas = element('canvas', {});
  /** @type {Burst[]} */
  bursts = [];

  /**
   * @param {Samples} all of the whole run
   * @param {Runs} runs
   * @param {Group | undefined} group
   */
  constructor(all, runs, group) {
    const samples = group ? all.only(group.threads) : all;
    this.runs = runs;
    this.key = group?.key ?? '';
    this.values = valuesOverTime(samples, runs, () => true);
    this.samples = samples;
    this.hasWaits = all.column.factors.some((factor, i) => factor && all.profile.waits[i]);

    const name = group?.name ?? 'All threads';
    const share = formatShare(samples.total.value, all.total.value);
    const label = name.replace(/ \d+\/(\d+)$/, ' $1'); // a thread is below its process, so it needs no pid
    this.button = element('button', { title: `${name}: ${share}` }, element('span', {}, label), element('small', {}, share));
    this.row = element('div', { className: 'lane' }, this.button, element('div', { className: 'track' }, this.canvas));
  }

  // A short process has phases, but nothing that is usual for it.
  findBursts() {
    const life = this.values.findLastIndex(Boolean) - this.values.findIndex(Boolean);
    if (!this.hasWaits && life > this.runs.buckets / 3) this.bursts = findBursts(this.samples, this.runs);
  }

  /** @param {number} bucket */
  burstAt(bucket) { return this.bursts.find(({ from, to }) => from <= bucket && bucket < to); }

  /** @param {number} bucket */
  describe(bucket) {
    const burst = this.burstAt(bucket);
    const range = burst ?? { from: bucket, to: bucket + 1 };
    const value = this.values.subarray(range.from, range.to).reduce((a, b) => a + b, 0);
    const words = `${formatRange(this.runs, range)}: ${formatValue(value, this.samples.column)}`;
    return burst ? `${words}, unusually much in ${functionName(this.samples.profile, burst.fn)}` : words;
  }

  /**
   * @param {number} width
   * @param {number} height
   * @param {number} count of all lanes' samples
   * @param {Matches | undefined} matches
   */
  draw(width, height, count, matches) {
    const { runs } = this;
    const context = prepare(this.canvas, width, height);
    const scale = width / runs.buckets;
    const step = Math.ceil(Math.max(BAR_PIXELS / scale, this.hasWaits ? 1 : Math.min(BAR_SAMPLES / count, 0.05) * runs.buckets));
    const barsOf = (/** @type {Float64Array} */ values) => Array.from({ length: Math.ceil(runs.buckets / step) }, (_, i) => {
      const part = values.subarray(i * step, (i + 1) * step);
      return part.reduce((a, b) => a + b, 0) / part.length;
    });
    const bars = barsOf(this.values);
    // A process's or a thread's lane is at least one CPU tall, so that an idle one looks idle.
    const top = Math.max(...bars, this.key && this.samples.column.unit === 'nanoseconds' ? runs.width : 0);
    /** @type {(values: number[], colour: (bucket: number) => string) => void} */
    const fill = (values, colour) => values.forEach((value, i) => {
      if (value <= 0) return;
      const x = Math.round(i * step * scale);
      const tall = Math.max(1, (height - 1) * value / top);
      context.fillStyle = colour((i + 0.5) * step);
      context.fillRect(x, height - tall, Math.round((i + 1) * step * scale) - x, tall);
    });
    const [usual, unusual, match] = ['activity', 'burst', 'match'].map(themeColour);
    fill(bars, bucket => this.burstAt(bucket) ? unusual : usual);
    if (matches) fill(barsOf(valuesOverTime(this.samples, runs, s => matches.fromRoot[s])), () => match);
    this.labelBursts(context, scale, width);
  }

  /**
   * Names each burst beside it, where there is room.
   * @param {CanvasRenderingContext2D} context
   * @param {number} scale pixels for a bucket
   * @param {number} width
   */
  labelBursts(context, scale, width) {
    context.font = FONT;
    const [paper, ink] = ['page', 'text'].map(themeColour);
    let free = 0;
    this.bursts.forEach((burst, i) => {
      const after = (this.bursts[i + 1]?.from * scale || width) - burst.to * scale;
      const before = burst.from * scale - free;
      const isAfter = after >= Math.min(before, LABEL_PIXELS);
      const room = Math.min(isAfter ? after : before, LABEL_PIXELS) - 12;
      free = burst.to * scale;
      if (room < 60) return;
      const text = fitText(context, functionName(this.samples.profile, burst.fn), room);
      const size = context.measureText(text).width + 6;
      const x = isAfter ? burst.to * scale + 3 : burst.from * scale - 3 - size;
      context.fillStyle = paper;
      context.fillRect(x, 2, size, 15);
      context.fillStyle = ink;
      context.fillText(text, x + 3, 10);
      free = Math.max(free, x + size);
    });
  }
}
