// The timeline: a ruler, lanes, and the range that is selected in them.

import { LazyList, byId, element } from './dom.js';
import { Lane } from './lane.js';
import { busiestFirst } from './threads.js';
import { formatRange } from './words.js';

/**
 * @import { Burst } from './activity.js'
 * @import { Runs } from './data.js'
 * @import { Samples, Span } from './samples.js'
 * @import { Matches } from './search.js'
 * @import { Group, Groups } from './threads.js'
 */

const DRAG_PIXELS = 3; // a shorter drag is a click
const TICK_PIXELS = 70; // at least
const KEY_STEPS = 50; // the arrow keys cross the run in so many

/**
 * The busiest processes first. A process is followed by its threads if it is the only one, or has what is chosen.
 * @param {Groups} groups
 * @param {Group | undefined} chosen
 */
function laneGroups({ processes, threads }, chosen) {
  const busy = busiestFirst(processes).filter(p => p.value);
  const threadsOf = (/** @type {Group} */ p) => p.threads.length > 1 ? busiestFirst(p.threads.map(t => threads[t])).filter(t => t.value) : [];
  if (busy.length === 1) return threadsOf(busy[0]);
  const wanted = new Set(chosen?.threads);
  const open = busy.filter(p => p.threads.some(t => wanted.has(t)));
  return busy.flatMap(p => open.length === 1 && p === open[0] ? [p, ...threadsOf(p)] : [p]);
}

export class Timeline {
  area = byId('timeline');
  ruler = byId('ruler');
  /** @type {Map<string, Lane>} By key, those that have been made for this event. */
  lanes = new Map();
  /** @type {LazyList<Group>} */
  list = new LazyList(byId('lanes'), byId('lanes'), 8, group => this.lane(group).row);
  /** @type {Samples | undefined} */
  all;
  /** @type {Span | undefined} */
  range;
  /** @type {Matches | undefined} */
  matches;
  chosenKey = '';
  count = 0;

  /**
   * @param {Runs} runs
   * @param {(range: Span | Burst | undefined) => void} onRange
   * @param {(key: string) => void} onThreads
   */
  constructor(runs, onRange, onThreads) {
    this.runs = runs;
    this.onRange = onRange;
    this.onThreads = onThreads;
    this.area.hidden = false;
    this.followPointer(this.ruler);
    new ResizeObserver(() => this.draw()).observe(this.ruler);
  }

  /**
   * @param {Samples} all
   * @param {Groups} groups
   * @param {Group | undefined} chosen
   */
  show(all, groups, chosen) {
    if (all !== this.all) this.lanes.clear();
    this.all = all;
    this.count = all.count;
    this.chosenKey = chosen?.key ?? '';
    const focused = document.activeElement; // a lane's button loses the focus while it is moved
    byId('whole').replaceChildren(this.lane(undefined).row);
    const { list } = this;
    const { scrollTop } = list.scroller;
    const length = list.parent.children.length;
    list.show(laneGroups(groups, chosen));
    list.grow(length);
    list.scroller.scrollTop = scrollTop;
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    for (const [key, lane] of this.lanes) lane.button.ariaPressed = String(key === this.chosenKey);
  }

  /** @param {Group | undefined} group */
  lane(group) {
    const known = this.lanes.get(group?.key ?? '');
    if (known) return known;
    const lane = new Lane(/** @type {Samples} */ (this.all), this.runs, group);
    this.lanes.set(lane.key, lane);
    lane.row.classList.toggle('thread', lane.key.startsWith('t'));
    lane.button.ariaPressed = String(lane.key === this.chosenKey);
    lane.button.addEventListener('click', () => this.onThreads(lane.key === this.chosenKey ? '' : lane.key));
    this.followPointer(lane.canvas, lane);
    this.drawLane(lane);
    setTimeout(() => { // the rest of the page need not wait for this
      lane.findBursts();
      this.drawLane(lane);
    });
    return lane;
  }

  /** @param {Lane} lane */
  drawLane(lane) { lane.draw(this.ruler.clientWidth, lane.key ? 20 : 40, this.count, this.matches); }

  draw() {
    for (const lane of this.lanes.values()) this.drawLane(lane);
    const { runs } = this;
    const least = runs.width * Math.max(1, TICK_PIXELS * runs.buckets / this.ruler.clientWidth);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map(n => n * power).find(n => n >= least) ?? least;
    const ticks = [];
    for (let time = 0; time < runs.width * runs.buckets; time += step) {
      const tick = element('span', {}, `${time / 1e9} s`);
      tick.style.left = `${100 * time / runs.width / runs.buckets}%`;
      ticks.push(tick);
    }
    this.ruler.replaceChildren(...ticks);
  }

  /** @param {Span | undefined} range */
  showRange(range) {
    this.range = range;
    this.area.classList.toggle('ranged', !!range);
    byId('moment').textContent = range ? formatRange(this.runs, range) : 'Drag to select';
    if (!range) return;
    this.area.style.setProperty('--from', `${100 * range.from / this.runs.buckets}%`);
    this.area.style.setProperty('--to', `${100 * range.to / this.runs.buckets}%`);
  }

  /** @param {number} clientX */
  bucketAt(clientX) {
    const { left, width } = this.ruler.getBoundingClientRect();
    return Math.max(0, Math.min(Math.floor((clientX - left) / width * this.runs.buckets), this.runs.buckets - 1));
  }

  /**
   * A drag selects its range, and a click the burst under it or else the whole run.
   * @param {HTMLElement} target
   * @param {Lane} [lane]
   */
  followPointer(target, lane) {
    /** @type {{x: number, before: Span | undefined} | undefined} */
    let press;
    const dragged = (/** @type {PointerEvent} */ e) => {
      if (!press || Math.abs(e.clientX - press.x) < DRAG_PIXELS) return undefined;
      return { from: this.bucketAt(Math.min(press.x, e.clientX)), to: this.bucketAt(Math.max(press.x, e.clientX)) + 1 };
    };
    target.addEventListener('pointerdown', e => {
      if (e.button !== 0) return;
      press = { x: e.clientX, before: this.range };
      target.setPointerCapture(e.pointerId);
    });
    target.addEventListener('pointermove', e => {
      if (press) this.showRange(dragged(e) ?? press.before);
      else if (lane) target.title = lane.describe(this.bucketAt(e.clientX));
    });
    target.addEventListener('pointerup', e => {
      if (press) this.onRange(dragged(e) ?? lane?.burstAt(this.bucketAt(e.clientX)));
      press = undefined;
    });
    target.addEventListener('pointercancel', () => {
      if (press) this.showRange(press.before);
      press = undefined;
    });
  }

  /**
   * Moves the range, or only its end. With none, it selects the start of the run.
   * @param {1 | -1} direction
   * @param {boolean} onlyEnd
   */
  nudge(direction, onlyEnd) {
    const { buckets } = this.runs;
    const step = Math.ceil(buckets / KEY_STEPS);
    if (!this.range) return this.onRange({ from: 0, to: step });
    const { from, to } = this.range;
    if (onlyEnd) return this.onRange({ from, to: Math.max(from + 1, Math.min(to + direction * step, buckets)) });
    const by = Math.max(-from, Math.min(direction * step, buckets - to));
    this.onRange({ from: from + by, to: to + by });
  }
}
