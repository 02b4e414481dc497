// Works out what the address asks for, redoing only what depends on a change.

import { KIND_BITS } from './data.js';
import { narrowChildren } from './layout.js';
import { samplesOf } from './samples.js';
import { groupThreads } from './threads.js';
import { Tree } from './tree.js';

/**
 * @import { State } from './address.js'
 * @import { Axis, Profile } from './data.js'
 * @import { Part } from './layout.js'
 * @import { Samples, Span } from './samples.js'
 * @import { Group, Groups } from './threads.js'
 *
 * @typedef {'none' | 'programs' | 'processes' | 'threads'} Split
 *
 * @typedef {object} View
 * @property {State} state
 * @property {Samples} all of the event, in the whole run
 * @property {Groups} groups
 * @property {Group | undefined} group the chosen threads
 * @property {Span | undefined} range
 * @property {Samples} samples of those threads, in that range
 * @property {Split} split
 * @property {Tree} tree
 * @property {Part} zoom
 * @property {number | undefined} fn the chosen function
 */

/** @type {Split[]} */
const SPLITS = ['none', 'programs', 'processes', 'threads'];

/**
 * @param {Axis | undefined} axis
 * @param {string} text two times in seconds
 */
function parseRange(axis, text = '') {
  if (!axis) return undefined;
  const [from, to] = text.split('-').map(seconds => Math.min(Math.round(Number(seconds) * 1e9 / axis.width), axis.buckets));
  return from < to ? { from, to } : undefined;
}

/**
 * @param {Samples} all
 * @param {Group | undefined} group
 * @param {Span | undefined} range
 */
function select(all, group, range) {
  const samples = range ? samplesOf(all.profile, all.column, range) : all;
  return group ? samples.only(group.threads) : samples;
}

/**
 * Programs are side by side unless there is one, they are to be compared, or the zoom's path starts without one.
 * @param {State} state
 * @param {Samples} all
 * @param {Groups} groups
 * @returns {Split}
 */
function chooseSplit(state, all, groups) {
  const startsAtFunction = !state.inverted && parseInt(state.zoom ?? '') < (all.profile.names.length << KIND_BITS);
  const usual = groups.programs.length > 1 && !all.isDifference && !startsAtFunction ? 'programs' : 'none';
  return SPLITS.find(split => split === state.split) ?? usual;
}

/**
 * A zoom that the tree lacks is none: some caller of it would fill the width for no reason.
 * @param {Tree} tree
 * @param {State} state
 * @returns {Part}
 */
function findZoom(tree, { zoom, narrow }) {
  const branch = tree.find(zoom ? zoom.split('.').map(Number) : []);
  if (!branch) return { branch: tree.root };
  if (!narrow) return { branch };
  const children = tree.children(branch);
  const [first, end = children.length] = narrow.split('-').map(Number);
  return children[first] && children[end - 1] && first < end ? { branch, narrow: narrowChildren(children, first, end) } : { branch };
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @param {View | undefined} old
 * @returns {View}
 */
export function viewOf(profile, state, old) {
  const same = (/** @type {string[]} */ ...keys) => keys.every(key => (state[key] || '') === (old?.state[key] || ''));
  const column = profile.columns[parseInt(state.event ?? '')] ?? profile.columns[profile.defaultColumn];
  const all = column === old?.all.column ? old.all : samplesOf(profile, column);
  const groups = all === old?.all ? old.groups : groupThreads(all);
  const group = groups.byKey.get(state.thread ?? '');
  const range = parseRange(profile.axis, state.time);

  const samples = all === old?.all && same('thread', 'time') ? old.samples : select(all, group, range);
  const split = chooseSplit(state, all, groups);
  const sameTree = samples === old?.samples && split === old.split && same('inverted');
  const tree = sameTree ? old.tree : new Tree(samples, !!state.inverted, split === 'none' ? [] : groups[split]);
  const zoom = sameTree && same('zoom', 'narrow') ? old.zoom : findZoom(tree, state);
  const fn = profile.places.functionOfFrame.get(parseInt(state.function ?? ''));
  return { state, all, groups, group, range, samples, split, tree, zoom, fn };
}
