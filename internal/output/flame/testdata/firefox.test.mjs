import { deepEqual as expect } from 'node:assert/strict';
import { test } from 'node:test';
import { Page, launch } from './driver.mjs';

test('loads, zooms, selects a time and searches', async t => {
  const browser = await launch('firefox-esr');
  t.after(() => browser.close());
  const page = new Page((await browser.pages())[0]);
  await page.open(`${process.env.PAGES}/server.html`, '#regex=1&search=^ke');
  await page.shows('#matched', 'Matched 1.67%');
  expect(await page.nameAt(99, 1), 'client');
  await page.click(1, 3);
  expect([await page.nameAt(99, 1), await page.nameAt(99, 3)], ['server', 'get']);
  await page.drag(60.3, 61.7);
  expect(await page.nameAt(99, 3), 'keys');
  expect(page.problems, []);
});
