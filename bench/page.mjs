// Times HTML pages in Chromium, and prints a Markdown table. It needs `npm ci`.
//
//   node bench/page.mjs PAGE.html...
//
// Each time is the median of several, until the result has been drawn. A selection runs from the pointer's release.

import { statSync } from 'node:fs';
import { Page, launch } from '../internal/output/flame/testdata/driver.mjs';

const RUNS = 5;

// Runs in the page before its own script, and notes how long the load and each action take.
function watch() {
  const drawn = start => new Promise(resolve => requestAnimationFrame(() => {
    const { port1, port2 } = new MessageChannel(); // a message arrives after the frame, and before any timer that is due
    port1.onmessage = () => resolve(performance.now() - start);
    port2.postMessage(null);
  }));
  window.took = new Promise(resolve => {
    new MutationObserver((_, observer) => {
      if (!document.getElementById('total')?.textContent) return;
      observer.disconnect();
      resolve(drawn(0));
    }).observe(document, { childList: true, subtree: true });
  });
  for (const type of ['pointerup', 'input']) addEventListener(type, e => { window.took = drawn(e.timeStamp); }, true);
}

const browser = await launch('chromium');
const page = new Page((await browser.pages())[0]);
await page.tab.evaluateOnNewDocument(watch);

async function median(action) {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    await action(run);
    times.push(await page.tab.evaluate(() => window.took));
    await page.tab.evaluate(() => new Promise(resolve => setTimeout(resolve, 400)));
  }
  return `${Math.round(times.sort((a, b) => a - b)[RUNS >> 1])} ms`;
}

console.log('| Page | Size | Load | Select a tenth | Select nine tenths | Choose a function | Search |\n|---|---|---|---|---|---|---|');
for (const file of process.argv.slice(2)) {
  const cells = [
    file,
    `${(statSync(file).size / 1e6).toFixed(2)} MB`,
    await median(() => page.open(file, '', { width: 1400, height: 900 })),
    await median(run => page.drag(5 + 18 * run, 15 + 18 * run)),
    await median(run => page.drag(1 + run, 91 + run)),
    await median(run => page.tab.click(`#rows tr:nth-child(${run + 1})`)),
    await median(run => page.search('alloc'.slice(0, run + 1))),
  ];
  console.log(`| ${cells.join(' | ')} |`);
}
await browser.close();
