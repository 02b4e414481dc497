// The top of the page: what the profile is, and what of it is shown.

import { byId, element, inputById } from './dom.js';
import { sumOf } from './layout.js';
import { Matches } from './search.js';
import { busiestFirst } from './threads.js';
import { describeShare, formatCount, formatRange, formatShare, formatTime, formatValue } from './words.js';

/**
 * @import { Samples } from './samples.js'
 * @import { FunctionTable } from './table.js'
 * @import { Group } from './threads.js'
 * @import { View } from './view.js'
 */

const FEW = 0.05; // a smaller share of incomplete stacks is not worth a warning

/** @param {Samples} samples */
function warnOfIncomplete({ profile, stacks, values, total }) {
  const { fromRoot } = new Matches(profile, profile.names.map(name => name.startsWith('[incomplete: ')));
  const cut = stacks.reduce((sum, s) => fromRoot[s] ? sum + Math.abs(values[s]) : sum, 0);
  return cut > FEW * total.value ? [`${formatShare(cut, total.value)} of stacks are incomplete, so outer callers' totals are too low`] : [];
}

/**
 * Fills in what never changes.
 * @param {View} view
 */
export function describeProfile({ all, groups }) {
  const { start, duration, columns, warnings = [], comments = [] } = all.profile;
  const when = [start, duration && formatTime(duration)].filter(Boolean).join(', ');
  const about = [when, ...comments].filter(Boolean).join(' · ');
  byId('warnings').append(...[...warnings, ...warnOfIncomplete(all)].map(warning => element('li', {}, warning)));
  byId('about').append(element('summary', {}, about));
  byId('about').hidden = !about;
  byId('event').append(...columns.map((column, i) => new Option(column.type, String(i))));

  const programs = busiestFirst(groups.programs).slice(0, 2).map(program => program.name).join(', ');
  const what = all.isDifference ? `${all.sides.plus} − ${all.sides.minus}` : all.column.type;
  document.title = [programs, what, start].filter(Boolean).join(' · ');
}

/**
 * Offers each thread, and each set of several, the busiest first.
 * @param {View} view
 */
export function listThreads({ all, groups }) {
  const several = (/** @type {Group[]} */ list) => list.length > 1 ? list.filter(group => group.threads.length > 1) : [];
  const lists = {
    Programs: several(groups.programs),
    Commands: groups.commands.filter(group => group.threads.length > 1),
    Processes: groups.processes.length > 1 ? groups.processes : [],
    Threads: groups.threads,
  };
  byId('thread').replaceChildren(new Option('All threads', ''));
  for (const [label, list] of Object.entries(lists)) {
    const options = element('optgroup', { label });
    for (const { key, name, value } of busiestFirst(list)) options.append(new Option(`${name} (${formatShare(value, all.total.value)})`, key));
    if (list.length) byId('thread').append(options);
  }
}

/** @param {View} view */
function describeTotal({ all, samples, range, tree, zoom }) {
  const { column, total, sides, profile } = samples;
  const amount = (/** @type {number} */ value) => formatValue(value, column);
  const parts = [];
  if (samples.isDifference) {
    parts.push(`Total ${sides.plus} ${amount(total.plus)}, ${sides.minus} ${amount(total.minus)}`, `a width is ${sides.plus} + ${sides.minus}`);
  } else if (samples === all) {
    parts.push(`Total ${amount(total.value)}`);
  } else {
    parts.push(`Selected ${amount(total.value)} of ${amount(all.total.value)} (${formatShare(total.value, all.total.value)})`);
  }
  if (profile.axis && range) parts.push(formatRange(profile.axis, range));
  if (sumOf(zoom) !== tree.root) parts.push(`zoomed to ${formatShare(sumOf(zoom).value, total.value)}`);
  return parts.join(' · ');
}

/** @param {View} view */
export function showChoices(view) {
  const { state, all, tree, zoom } = view;
  inputById('event').value = String(all.profile.columns.indexOf(all.column));
  inputById('thread').value = view.group?.key ?? '';
  inputById('split').value = view.split;
  inputById('view').value = state.view === 'graph' || state.view === 'table' ? state.view : '';
  inputById('inverted').checked = !!state.inverted;
  inputById('regex').checked = !!state.regex;
  inputById('search').value = state.search ?? '';
  inputById('reset').disabled = sumOf(zoom) === tree.root;
  byId('total').textContent = describeTotal(view);
  byId('notice').textContent = tree.root.value ? '' : 'No samples.';
  document.body.className = inputById('view').value;
}

/**
 * @param {View} view
 * @param {Matches} matches
 * @param {FunctionTable} table
 */
export function describeMatches({ samples, tree, zoom }, matches, table) {
  const share = (/** @type {ReturnType<typeof sumOf>} */ sum) => describeShare(samples, matches.sumBelow(tree, sum, 0), sum);
  const ofZoom = sumOf(zoom) === tree.root ? '' : `; ${share(sumOf(zoom))} of the zoom`;
  const position = table.position < 0 ? '' : `${table.position + 1} of `;
  return `Matched ${share(tree.root)}${ofZoom} · ${position}${formatCount(table.list.items.length, 'function')}`;
}
