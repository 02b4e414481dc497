// The controls. What they choose lives in the address, so the back button undoes it and a link keeps it.

class Controls {
  constructor(profile) {
    this.profile = profile;
    this.graph = new Graph(box => this.zoomTo(box));
    this.describeProfile();
    byId('event').append(...profile.columns.map((column, i) => new Option(column.type, i)));

    const on = (id, event, handle) => byId(id).addEventListener(event, e => handle(e.target));
    on('event', 'change', ({ value }) => this.change({ event: value, narrow: '' }));
    on('thread', 'change', ({ value }) => this.change({ thread: value, narrow: '' }));
    on('inverted', 'change', ({ checked }) => this.change({ inverted: checked ? '1' : '', zoom: '', narrow: '' }));
    on('reset', 'click', () => this.zoomTo({ branch: this.tree.root }));
    on('search', 'input', ({ value }) => this.change({ search: value }, 'replaceState'));
    on('regex', 'change', ({ checked }) => this.change({ regex: checked ? '1' : '' }, 'replaceState'));
    on('theme', 'click', () => this.setDark(!isDark()));
    addEventListener('keydown', e => this.onKey(e));
    addEventListener('popstate', () => this.readAddress());

    const prefersDark = matchMedia('(prefers-color-scheme: dark)');
    prefersDark.addEventListener('change', () => this.setDark(prefersDark.matches));
    this.setDark(prefersDark.matches);
    this.readAddress();
    this.graph.scroller.focus();
  }

  describeProfile() {
    const { start, duration, comments = [] } = this.profile;
    const when = [start, duration && formatTime(duration)].filter(Boolean).join(', ');
    const lines = [[when, comments[0]].filter(Boolean).join(' · '), ...comments.slice(1)];
    byId('about').append(...lines.map(line => element('li', line)));
  }

  setDark(dark) {
    document.documentElement.classList.toggle('dark', dark);
    byId('theme').textContent = dark ? 'Light' : 'Dark';
    if (!this.tree) return;
    byId('legend').replaceChildren(...legendOf(this.tree));
    this.graph.draw();
  }

  readAddress() { this.show(Object.fromEntries(new URLSearchParams(location.hash.slice(1)))); }

  change(changes, method = 'pushState') {
    const entries = Object.entries({ ...this.state, ...changes }).filter(([, value]) => value);
    const address = state => `#${new URLSearchParams(state)}`, before = address(this.state);
    this.show(Object.fromEntries(entries));
    if (address(entries) !== before) history[method](null, '', address(entries));
  }

  zoomTo({ branch, narrow }) { this.change({ zoom: branch.path.join('.'), narrow: narrow && `${narrow.first}` }); }

  // Brings the page up to date, redoing only what depends on a change. The state may have been typed by hand.
  show(state) {
    const { profile, state: old } = this;
    const changed = (...keys) => !old || keys.some(key => state[key] !== old[key]);
    this.state = state;
    const column = profile.columns[Number(state.event)] ?? profile.columns[profile.defaultColumn];
    if (changed('event')) this.listThreads(column);
    const thread = this.threadTests.has(state.thread) ? state.thread : '';

    const regrown = changed('event', 'thread', 'inverted');
    if (regrown) {
      this.tree = new Tree(profile, column, this.threadTests.get(thread), !!state.inverted);
      byId('legend').replaceChildren(...legendOf(this.tree));
    }
    const { tree } = this;
    if (regrown || changed('zoom', 'narrow')) {
      const branch = tree.find(state.zoom?.split('.').map(Number) ?? []), first = Number(state.narrow);
      this.zoom = { branch, narrow: tree.children(branch)[first] && narrowChildren(tree, branch, first) };
    }
    if (regrown || changed('search', 'regex')) this.startSearch(state);

    byId('event').value = profile.columns.indexOf(column);
    byId('thread').value = thread;
    byId('inverted').checked = !!state.inverted;
    byId('regex').checked = !!state.regex;
    byId('search').value = state.search ?? '';
    byId('reset').disabled = (this.zoom.narrow ?? this.zoom.branch) === tree.root;
    byId('matched').title = byId('matched').value = this.describeSearch();
    byId('notice').textContent = tree.root.value ? '' : 'No samples.';
    this.graph.show(tree, this.zoom, this.search);
  }

  startSearch({ search, regex }) {
    this.search = null;
    try {
      if (search) this.search = new Search(this.tree, search, !!regex);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }

  describeSearch() {
    const { search, tree } = this, zoomed = this.zoom.narrow ?? this.zoom.branch;
    if (!search) return this.state.search ? 'Not a regular expression' : '';
    const share = range => describeShare(tree, search.sum(range), range);
    return `Matched ${share(tree.root)}${zoomed === tree.root ? '' : `; ${share(zoomed)} of the zoom`}`;
  }

  // Offers each command that has several threads, and each thread, the busiest first.
  listThreads(column) {
    const { threads, stacks } = this.profile;
    const choices = threads.map((t, i) => ({ key: `t${i}`, name: `${t.comm} ${t.pid}/${t.tid}`, value: 0, test: other => other === t }));
    columnValues(this.profile, column).forEach((value, s) => { choices[stacks.thread[s]].value += Math.abs(value); });
    const commands = new Map();
    threads.forEach(({ comm }, i) => {
      if (!commands.has(comm)) commands.set(comm, { key: `c${i}`, count: 0, value: 0, test: t => t.comm === comm });
      const command = commands.get(comm);
      command.value += choices[i].value;
      command.name = `${comm}, ${formatCount(++command.count, 'thread')}`;
    });

    const total = choices.reduce((sum, { value }) => sum + value, 0);
    this.threadTests = new Map([['', () => true]]);
    byId('thread').replaceChildren(new Option('All threads', ''));
    for (const [label, list] of [['Commands', [...commands.values()].filter(c => c.count > 1)], ['Threads', choices]]) {
      const group = Object.assign(element('optgroup'), { label });
      for (const { key, name, value, test } of list.sort((a, b) => b.value - a.value)) {
        this.threadTests.set(key, test);
        group.append(new Option(`${name} (${formatShare(value, total)})`, key));
      }
      if (list.length) byId('thread').append(group);
    }
  }

  onKey(e) {
    if (e.ctrlKey || e.metaKey || e.altKey) return;
    const { graph } = this, search = byId('search'), toGraph = () => graph.scroller.focus();
    const anywhere = {
      Escape: () => {
        toGraph();
        if (this.state.search) this.change({ search: '' }, 'replaceState');
        else byId('reset').click();
      },
    };
    const unlessTyping = { '/': () => { search.focus(); search.select(); }, i: () => byId('inverted').click(), 0: () => byId('reset').click() };
    const inGraph = {
      ArrowLeft: () => graph.move(-1, 0),
      ArrowRight: () => graph.move(1, 0),
      ArrowUp: () => graph.move(0, -1),
      ArrowDown: () => graph.move(0, 1),
      Enter: () => graph.zoomToSelected(),
      Backspace: () => graph.zoomOut(),
    };
    const keys = e.target === search ? { ...anywhere, Enter: toGraph }
      : e.target.matches('select') ? {}
      : e.target.matches('button') ? { ...anywhere, ...unlessTyping }
      : { ...anywhere, ...unlessTyping, ...inGraph };
    if (!keys[e.key]) return;
    e.preventDefault();
    keys[e.key]();
  }
}

try {
  new Controls(readProfile(await inflate(byId('data').textContent)));
} catch (error) {
  byId('notice').textContent = `This profile cannot be shown: ${error.message}`;
  throw error;
}
