// Keeps the parts of the page in step with the address.

import { Address } from './address.js';
import { byId, inputById } from './dom.js';
import { Graph } from './graph.js';
import { describeMatches, describeProfile, listThreads, showChoices } from './header.js';
import { showInspector } from './inspector.js';
import { legendOf } from './paint.js';
import { Matches, Searcher } from './search.js';
import { FunctionTable } from './table.js';
import { followTheme } from './theme.js';
import { Timeline } from './timeline.js';
import { viewOf } from './view.js';
import { secondsAt } from './words.js';

/**
 * @import { Burst } from './activity.js'
 * @import { Profile } from './data.js'
 * @import { Part } from './layout.js'
 * @import { Span } from './samples.js'
 * @import { View } from './view.js'
 */

export class Viewer {
  address = new Address(() => this.update());
  graph = new Graph(part => this.zoomTo(part));
  table = new FunctionTable(sort => this.address.change({ sort }), fn => this.choose(fn));
  /** @type {Matches | string} Or why there are none. */
  found = '';
  /** @type {{view?: View, matches?: Matches}} What the page now shows. */
  shown = {};

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.view = viewOf(profile, this.address.state, undefined);
    this.timeline = profile.runs &&
      new Timeline(profile.runs, range => this.selectRange(range), thread => this.address.change({ thread, narrow: '' }));
    this.searcher = new Searcher(profile, found => {
      this.found = found;
      this.render();
    });
    describeProfile(this.view);
    followTheme(() => this.repaint());
    this.update();
  }

  update() {
    const { address } = this;
    this.view = viewOf(this.profile, address.state, this.view);
    if (address.state.zoom && this.view.zoom.branch === this.view.tree.root) {
      address.amend({ zoom: '', narrow: '' }); // or it would come back with the next choice
      this.view = viewOf(this.profile, address.state, this.view);
    }
    const { search = '', regex } = address.state;
    const before = this.shown.view?.state;
    if (search === (before?.search ?? '') && !regex === !before?.regex) this.render();
    else this.searcher.start(search, !!regex);
  }

  render() {
    const { view, graph, table, timeline } = this;
    const { samples, fn } = view;
    const old = this.shown.view;
    const matches = this.found instanceof Matches ? this.found : undefined;
    const searched = matches !== this.shown.matches;
    this.shown = { view, matches };

    if (view.all !== old?.all) {
      listThreads(view);
      byId('legend').replaceChildren(...legendOf(view.all));
    }
    showChoices(view);
    if (timeline) {
      timeline.matches = matches;
      if (view.all !== old?.all || view.group !== old.group) timeline.show(view.all, view.groups, view.group);
      if (searched) timeline.draw();
      timeline.showRange(view.range);
    }
    if (samples !== old?.samples || searched || view.state.sort !== old.state.sort) table.show(samples, view.state.sort ?? '', matches);
    table.mark(fn);
    if (samples !== old?.samples || fn !== old.fn) showInspector(samples, fn, other => this.choose(other));
    inputById('matched').value = matches ? describeMatches(view, matches, table) : String(this.found);
    byId('steps').hidden = !matches;
    graph.matches = matches;
    graph.chosen = fn;
    graph.show(view.tree, view.zoom);
  }

  repaint() {
    if (!this.shown.view) return;
    byId('legend').replaceChildren(...legendOf(this.view.all));
    this.graph.draw();
    this.timeline?.draw();
  }

  /**
   * A function's name in the address, which is its frame.
   * @param {number | undefined} fn
   */
  functionKey(fn) { return fn === undefined ? '' : String(this.profile.places.functions[fn]); }

  /** @param {Part} part */
  zoomTo({ branch, narrow }) {
    const fn = narrow ? undefined : this.view.tree.functionOf(branch);
    this.address.change({ zoom: branch.path.join('.'), narrow: narrow && `${narrow.first}-${narrow.end}`, function: this.functionKey(fn) });
  }

  /** @param {number} fn */
  choose(fn) {
    this.address.change({ function: this.functionKey(fn) });
    this.graph.revealFunction(fn);
  }

  /** @param {Span | Burst | undefined} range */
  selectRange(range) {
    const { axis } = this.profile;
    this.address.change({ time: axis && range && `${secondsAt(axis, range.from)}-${secondsAt(axis, range.to)}`, narrow: '' });
    if (range && 'fn' in range) this.choose(range.fn);
  }
}
