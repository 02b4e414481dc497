// Works a page with a real pointer and real keys, and sees only what a person would: text and pixels.

import { execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import puppeteer from 'puppeteer-core';

export const ROW = 18;

export function launch(program) {
  const executablePath = execFileSync('sh', ['-c', 'command -v "$0"', program], { encoding: 'utf8' }).trim();
  if (program.startsWith('firefox')) return puppeteer.launch({ browser: 'firefox', executablePath });
  const args = ['--disable-gpu', '--disable-component-update', ...process.getuid() === 0 ? ['--no-sandbox'] : []];
  return puppeteer.launch({ executablePath, args, pipe: true });
}

export class Page {
  problems = [];

  constructor(tab) {
    this.tab = tab;
    tab.on('pageerror', error => this.problems.push(String(error)));
    tab.on('console', message => this.problems.push(message.text())); // which is also where the policy reports a request
  }

  async open(file, hash = '', viewport = {}) {
    await this.tab.goto('about:blank');
    await this.tab.setViewport({ width: 1100, height: 800, ...viewport });
    await this.tab.goto(pathToFileURL(file) + hash);
    await this.loaded();
  }

  loaded() { return this.tab.waitForFunction(() => !document.getElementById('notice').textContent.startsWith('Loading'), { polling: 5 }); }

  // Waits until an element's text starts as given.
  shows(selector, start) {
    return this.tab.waitForFunction((s, text) => document.querySelector(s).textContent.startsWith(text), { polling: 5 }, selector, start);
  }

  get(selector, property) { return this.tab.$eval(selector, (e, name) => e[name], property); }
  texts(selector) { return this.tab.evaluate(s => [...document.querySelectorAll(s)].map(e => e.textContent), selector); }
  async text(selector) { return (await this.texts(selector))[0]; }
  rows(selector) { return this.tab.evaluate(s => [...document.querySelectorAll(s)].map(r => [...r.cells].map(c => c.textContent).join('|')), selector); }
  box(selector) { return this.tab.evaluate(s => document.querySelector(s).getBoundingClientRect().toJSON(), selector); }

  // A place in the graph is a percentage of its width, and a row.
  async point(percent, row) {
    const { left, top, width } = await this.box('#canvas');
    return [left + width * percent / 100, top + (row + 0.5) * ROW];
  }

  async click(percent, row, options) { await this.tab.mouse.click(...await this.point(percent, row), options); }

  async hover(percent, row) {
    await this.tab.mouse.move(...await this.point(percent, row));
    return this.details();
  }

  async nameAt(percent, row) {
    const [name] = await this.hover(percent, row);
    return await this.get('#outline', 'hidden') ? null : name;
  }

  // The name, the notes, and the figures.
  details() { return this.texts('#details :is(h2, p, li)'); }

  // The colours of 14 pixels in a line of a canvas.
  pixels(selector, percent, y) {
    return this.tab.evaluate((s, share, line) => {
      const canvas = document.querySelector(s);
      const copy = new OffscreenCanvas(14, 1).getContext('2d');
      copy.drawImage(canvas, -Math.round(canvas.width * share), -line);
      const { data } = copy.getImageData(0, 0, 14, 1);
      return Array.from({ length: 14 }, (_, i) => [...data.slice(4 * i, 4 * i + 4)]);
    }, selector, percent / 100, y);
  }

  async colour(percent, row) { return (await this.pixels('#canvas', percent, row * ROW + 8))[0]; }

  // Drags along the timeline, between percentages of its width.
  async drag(from, to) {
    const { left, top, width } = await this.box('#whole canvas');
    await this.tab.mouse.move(left + width * from / 100, top + 30);
    await this.tab.mouse.down();
    await this.tab.mouse.move(left + width * to / 100, top + 30);
    await this.tab.mouse.up();
  }

  async press(...keys) {
    for (const key of keys) await this.tab.keyboard.press(key);
  }

  choose(selector, start) {
    return this.tab.$eval(selector, (select, text) => {
      select.value = [...select.options].find(option => option.text.startsWith(text)).value;
      select.dispatchEvent(new Event('change'));
    }, start);
  }

  async search(text) {
    await this.tab.$eval('#search', input => {
      input.focus();
      input.select();
    });
    await this.tab.keyboard.sendCharacter(text);
    return this.text('#matched');
  }

  back() {
    return this.tab.evaluate(() => new Promise(resolve => {
      addEventListener('popstate', () => resolve(), { once: true });
      history.back();
    }));
  }
}
