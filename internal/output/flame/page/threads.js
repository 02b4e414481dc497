// Sorts threads into processes, programs and commands.

/**
 * @import { Samples } from './samples.js'
 *
 * @typedef {object} Group
 * @property {string} key its name in the address, which does not depend on the event
 * @property {string} name
 * @property {number[]} threads
 * @property {number} value
 *
 * @typedef {ReturnType<typeof groupThreads>} Groups
 */

/**
 * @param {Group[]} parts in the profile's order
 * @param {string} prefix of the keys
 * @param {(part: Group) => string | number} by
 * @param {(parts: Group[]) => string} name
 * @returns {Group[]}
 */
function merge(parts, prefix, by, name) {
  /** @type {Map<string | number, Group[]>} */
  const sets = new Map();
  for (const part of parts) {
    const set = sets.get(by(part)) ?? [];
    set.push(part);
    sets.set(by(part), set);
  }
  return [...sets.values()].map(set => ({
    key: prefix + set[0].threads[0],
    name: name(set),
    threads: set.flatMap(part => part.threads),
    value: set.reduce((sum, part) => sum + part.value, 0),
  }));
}

/** @param {Group[]} groups */
export const busiestFirst = groups => [...groups].sort((a, b) => b.value - a.value);

/**
 * A program is the processes of one name, and a command the threads of one name. Each list is in the profile's order.
 * @param {Samples} samples
 */
export function groupThreads({ profile, stacks, values }) {
  const threads = profile.threads.map((t, i) => ({ key: `t${i}`, name: `${t.comm} ${t.pid}/${t.tid}`, threads: [i], value: 0 }));
  for (const s of stacks) threads[profile.stacks.thread[s]].value += Math.abs(values[s]);
  const first = (/** @type {Group} */ group) => profile.threads[group.threads[0]];

  // A process has its main thread's name. One that calls exec has several, of which this takes the busiest.
  /** @type {Map<number, string>} */
  const programOf = new Map();
  const ranked = busiestFirst(threads).map(first);
  for (const { pid, comm } of [...ranked.filter(t => t.pid === t.tid), ...ranked]) {
    if (!programOf.has(pid)) programOf.set(pid, comm);
  }
  const program = (/** @type {Group} */ group) => programOf.get(first(group).pid) ?? '';

  const processes = merge(threads, 'p', t => first(t).pid, ([t]) => `${program(t)} ${first(t).pid}`);
  const programs = merge(processes, 'g', program, ([p]) => program(p));
  const commands = merge(threads, 'c', t => first(t).comm, set => `${first(set[0]).comm}, ${set.length} threads`);
  const byKey = new Map([...threads, ...processes, ...programs, ...commands].map(group => [group.key, group]));
  return { threads, processes, programs, commands, byKey };
}
