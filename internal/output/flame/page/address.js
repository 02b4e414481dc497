// The view lives in the address after `#`, so that a link keeps it and the back button undoes it.

/** @typedef {Record<string, string | undefined>} State It may have been typed by hand. */

// What is typed or pointed at is no step of the history: going back neither erases nor revives it.
const KEPT = ['search', 'regex', 'sort', 'function', 'view'];

// Marks the entries of the history that the page made, as against a link that was pasted over it.
const OURS = 'perfunwind';

const stateOfAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {State} state */
const addressOf = state => `#${new URLSearchParams(/** @type {string[][]} */ (Object.entries(state).filter(([, value]) => value)))}`;

/**
 * @param {'pushState' | 'replaceState'} method
 * @param {State} state
 */
function record(method, state) {
  try {
    history[method](OURS, '', addressOf(state));
  } catch (error) { // a key that is held down asks for more than Firefox allows; the next change catches up
    if (!(error instanceof DOMException)) throw error;
  }
}

export class Address {
  /** @type {State} */
  state = stateOfAddress();

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    this.amend({});
    addEventListener('popstate', e => {
      const kept = e.state === OURS ? KEPT.map(key => [key, this.state[key]]) : [];
      this.state = stateOfAddress();
      this.amend(Object.fromEntries(kept));
      onChange();
    });
  }

  /**
   * Changes the present entry, and tells no one.
   * @param {State} changes
   */
  amend(changes) {
    this.state = { ...this.state, ...changes };
    record('replaceState', this.state);
  }

  /** @param {State} changes An empty value removes its key. */
  change(changes) {
    const isStep = Object.entries(changes).some(([key, value]) => !KEPT.includes(key) && (value || '') !== (this.state[key] || ''));
    if (isStep) record('pushState', this.state);
    this.amend(changes);
    this.onChange();
  }
}
