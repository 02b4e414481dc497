// Light or dark: as the system has it, until the reader chooses.

import { byId } from './dom.js';

const THEME_KEY = 'perfunwind-theme';

export const isDark = () => document.documentElement.classList.contains('dark');

/**
 * One of the style sheet's colours.
 * @param {string} name
 */
export const themeColour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A browser may deny a page its storage. The choice then lasts as long as the page. */
function themeStorage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

/** @param {() => void} onChange */
export function followTheme(onChange) {
  const system = matchMedia('(prefers-color-scheme: dark)');
  let chosen = themeStorage()?.getItem(THEME_KEY);
  const apply = () => {
    document.documentElement.classList.toggle('dark', chosen ? chosen === 'dark' : system.matches);
    byId('theme').textContent = isDark() ? 'Light' : 'Dark';
    onChange();
  };
  system.addEventListener('change', apply);
  byId('theme').addEventListener('click', () => {
    chosen = isDark() ? 'light' : 'dark';
    apply();
    themeStorage()?.setItem(THEME_KEY, chosen);
  });
  apply();
}
