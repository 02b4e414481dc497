// The pages are made by flame_test.go. In events.html, in percent of the width:
//
//   row 1   main 0-80                      [guessed] 80-92   [incomplete] 92-100
//   row 2   parse 0-50    draw 50-75       alloc             operator[]
//   row 3   parse 0-30    blend, inlined
//   row 4   alloc         fault, kernel

import { deepEqual as expect, match, notDeepEqual, ok } from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Page, ROW, launch } from './driver.mjs';

const browser = await launch('chromium');
const page = new Page((await browser.pages())[0]);
const { tab } = page;
const cases = [];

function on(address, title, body, viewport) {
  const [name, hash] = address.split(/(?=#)/);
  cases.push(test(title, async () => {
    await page.open(`${process.env.PAGES}/${name}.html`, hash, viewport);
    await body();
    expect(page.problems.splice(0), []);
  }));
}

const functions = () => page.texts('#rows .name');

on('events', 'details and marks', async () => {
  expect(await page.hover(99, 0), ['all', '12.00% in guessed stacks', 'Total 100 ms (100%)', 'Self 0 ns (0%)']);
  expect(await page.hover(79, 1), ['main', '', 'Total 80 ms (80.00%)', 'Self 5 ms (5.00%)']);
  expect(await page.hover(49, 2), ['parse', '', 'Total 50 ms (50.00%)', 'Self 20 ms (20.00%)']);
  expect(await page.nameAt(77, 2), null);
  expect((await page.hover(51, 3)).slice(0, 2), ['blend', 'inlined']);
  expect((await page.hover(74, 4)).slice(0, 2), ['fault', 'kernel']);
  expect((await page.hover(81, 2)).slice(0, 2), ['alloc', '100% in guessed stacks']);
  expect((await page.hover(93, 1)).slice(0, 2), ['[incomplete: test]', 'a marker, not a function']);
  expect(await page.texts('#total, #warnings li, #about'),
    ['Total 100 ms', 'perf lost 2 samples', "8.00% of stacks are incomplete, so outer callers' totals are too low", 'perf record -g app']);
  expect([await tab.title(), await page.get('#timeline', 'hidden')], ['app · cpu', true]);

  const marks = async (percent, row) => {
    const [edge, middle, foot] = await Promise.all([0, 8, 16].map(y => page.pixels('#canvas', percent, row * ROW + y)));
    const patterned = pixels => new Set(pixels.map(String)).size > 1;
    return { striped: patterned(middle), dotted: patterned(foot), edged: String(edge[0]) !== String(middle[0]) };
  };
  expect(await marks(70, 2), { striped: false, dotted: false, edged: false });
  expect(await marks(70, 3), { striped: false, dotted: true, edged: false });
  expect(await marks(70, 4), { striped: false, dotted: false, edged: true });
  expect((await marks(89, 2)).striped, true);
});

on('events', 'zoom, and a search that going back leaves alone', async () => {
  await page.click(10, 2);
  expect(await page.hover(59, 3), ['parse', '', 'Total 30 ms (30.00%)', 'Self 0 ns (0%)', 'Of the zoom 60.00%']);
  expect([await page.text('#total'), await page.text('#inspector h2')], ['Total 100 ms · zoomed to 50.00%', 'parse']);
  await page.search('main');
  await page.click(10, 4);
  expect(await page.nameAt(99, 4), 'alloc');
  await page.search('alloc');
  await page.back();
  expect([await page.nameAt(99, 4), await page.get('#search', 'value')], [null, 'alloc']);
  await page.press('Escape');
  await page.back();
  expect([await page.nameAt(99, 2), await page.get('#search', 'value')], ['operator[]', '']);
});

on('events', 'search', async () => {
  expect(await page.search('PARSE'), 'Matched 50.00% · 1 function'); // not 80: the recursion counts once
  const [red, green, blue] = await page.colour(45, 2);
  ok(red > green && blue > green);
  expect(await page.search('[]'), 'Matched 8.00% · 1 function');
  expect(await page.search('parse|alloc'), 'Matched 0% · 0 functions');
  await tab.click('#regex');
  await page.shows('#matched', 'Matched 62.00%');
  expect(await functions(), ['alloc', 'parse']);
  await page.press('/', 'Enter', 'Enter');
  expect(await page.texts('#matched, #details h2, .chosen .name'), ['Matched 62.00% · 2 of 2 functions', 'parse', 'parse']);
  expect(await page.search('('), 'Not a regular expression: Unterminated group');
});

on('calls#regex=1', 'an expression that never ends', async () => {
  expect(await page.search('(\\w+_?)+malloc'), 'Searching…');
  expect(await page.nameAt(1, 1), 'main');
  await page.shows('#matched', 'This expression takes too long');
  await page.search('^copy$');
  await page.shows('#matched', 'Matched 40.00%');
});

on('calls#inverted=1', 'inlined and real calls are one function', async () => {
  expect(await page.hover(58, 1), ['hash', '', 'Self 59 samples (59.00%)', 'Total 60 samples (60.00%)']);
  expect(await page.hover(58, 2), ['insert', '', 'Self of the top frame, by this path 29 samples (29.00%)']);
  expect((await page.rows('#rows tr'))[0], '59 samples|59.00%|60 samples|60.00%|hash');
  await tab.click('#rows tr');
  expect(await page.rows('#callers tbody tr'), ['31.00%|main', '29.00%|insert']);
  match((await page.rows('#callees tbody tr')).join(), /^1.00%\|a_name\w+$/);
  expect(await page.rows('#lines tbody tr'), ['50.00%|50.00%|hash.c:7', '9.00%|9.00%|hash.c:8', '0%|1.00%|hash.c:9']);
  expect(await page.get('#lines .name', 'title'), '/src/hash.c:7');
  await tab.click('#callers tbody tr');
  expect(await page.texts('#inspector h2, #callees .name'), ['main', 'copy', 'hash', 'insert']);
});

on('events', 'the table sorts, and counts recursion once', async () => {
  expect((await page.rows('#rows tr')).slice(0, 3), ['42 ms|42.00%|42 ms|42.00%|alloc', '25 ms|25.00%|25 ms|25.00%|fault', '20 ms|20.00%|50 ms|50.00%|parse']);
  await tab.click('#sort-total');
  expect((await functions()).slice(0, 3), ['main', 'parse', 'alloc']);
  await tab.click('#sort-name');
  await tab.click('#sort-name');
  expect((await functions()).slice(0, 3), ['parse', 'operator[]', 'main']);
});

on('events', 'events and threads', async () => {
  expect(await page.texts('#thread option'),
    ['All threads', 'worker, 2 threads (42.00%)', 'app 7/7 (58.00%)', 'worker 7/8 (25.00%)', 'worker 7/9 (17.00%)']);
  await page.click(10, 2); // into a frame that the workers lack
  await page.choose('#thread', 'worker, 2');
  expect(await page.text('#total'), 'Selected 42 ms of 100 ms (42.00%)');
  await page.choose('#thread', 'All');
  expect(await page.get('#reset', 'disabled'), true);
  await page.choose('#event', 'samples');
  expect(await page.hover(1, 1), ['main', '', 'Total 80 samples (80.00%)', 'Self 5 samples (5.00%)']);
  await page.choose('#event', 'off-cpu');
  expect((await page.hover(74, 2)).slice(0, 3), ['sleep', '', 'Total 6 s (75.00%)']);
  await page.choose('#thread', 'worker 7/9');
  expect(await page.text('#notice'), 'No samples.');
});

on('events', 'keyboard', async () => {
  const after = async (...keys) => {
    await page.press(...keys);
    return page.text('#details h2');
  };
  await tab.focus('#theme');
  expect(await after('ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowRight'), 'draw');
  expect(await tab.$eval('#scroller', e => getComputedStyle(e).outlineStyle), 'solid');
  expect(await after('ArrowDown', 'Enter', 'Backspace', 'Backspace'), 'main');
  ok((await page.box('#details')).top >= (await page.box('#scroller')).bottom);
  await page.press('/', 'i');
  expect([await page.get('#search', 'value'), await page.get('#inverted', 'checked')], ['i', false]);
  await page.press('Escape');
  expect([await page.get('#search', 'value'), await page.get('#reset', 'disabled')], ['', false]);
  await tab.focus('#thread');
  await page.press('0');
  expect(await page.get('#reset', 'disabled'), true);
  await page.press('i');
  expect([await page.nameAt(1, 1), await page.get('#thread', 'value')], ['alloc', '']);
});

// Frames are numbered by name, from [guessed] and [incomplete]: blend is 3, main 6 and parse 8, each above four bits.
on('events#event=0&thread=t0&zoom=96.128&search=alloc', 'links', async () => {
  expect(await page.texts('#total, #matched'),
    ['Selected 58 samples of 100 samples (58.00%) · zoomed to 86.21%', 'Matched 51.72%; 60.00% of the zoom · 1 function']);
  await tab.evaluate(() => { location.hash = 'inverted=1&zoom=82.49&search=draw'; });
  await page.shows('#matched', 'Matched 25.00%; 100%');
  expect(await page.text('#details h2'), 'blend');
  await tab.evaluate(() => { location.hash = 'thread=nobody&zoom=x.y&narrow=99&sort=constructor&time=z&function=-1&event=length'; });
  await page.shows('#details h2', 'all');
});

on('server', 'a burst stands out, and everything follows a range', async () => {
  expect([await page.nameAt(83, 1), await page.nameAt(84, 1)], ['server', 'client']);
  expect(await page.texts('.lane button span'), ['All threads', 'server 5', 'client 6']);
  const isWarm = async percent => {
    const [[red, , blue]] = await page.pixels('#whole canvas', percent, 35);
    return red > blue;
  };
  expect([await isWarm(59), await isWarm(61), await isWarm(63), await isWarm(90)], [false, true, false, false]);
  await page.drag(61, 61);
  expect(await page.text('#total'), 'Selected 200 ms of 12 s (1.67%) · 6 to 6.2 s');
  expect([await functions(), await page.nameAt(99, 3)], [['match', 'keys', 'main'], 'keys']);
  expect(await page.text('#inspector h2'), 'keys');
  await page.press('ArrowRight');
  match(await page.text('#total'), /6.2 to 6.4 s$/);
  await page.drag(99.99, 0.01);
  match(await page.text('#total'), /^Selected 12 s of 12 s/);
  await page.back();
  match(await page.text('#total'), /6.2 to 6.4 s$/);
  await page.press('Escape');
  await tab.click('#lanes .lane:last-child button');
  expect(await functions(), ['send', 'main']);
});

on('server#event=2&time=2-3.5&zoom=32', 'a wait counts for its part in the range', async () => {
  match(await page.text('#total'), /^Selected 1.5 s of 7 s \(21.40%\)/); // 1.4975 of 6.9975
  expect(await page.get('#split', 'value'), 'programs');
});

on('server#zoom=64', 'a link from before programs were side by side', async () => {
  expect([await page.nameAt(99, 1), await page.get('#split', 'value')], ['main', 'none']);
});

on('random', 'random stacks, samples and waits add up', async () => {
  for (const { hash, rows } of JSON.parse(readFileSync(`${process.env.PAGES}/random.json`))) {
    await tab.evaluate(text => new Promise(resolve => {
      addEventListener('popstate', () => resolve(), { once: true });
      location.hash = text;
    }), hash);
    const got = (await page.rows('#rows tr')).map(row => row.replace(/ events?\|[^|]*|,/g, ''));
    expect(got, rows, hash);
  }
});

// Row 2 is middle 0-60, leaf 60-90 and hidden 90-100.
on('difference', 'difference', async () => {
  expect(await page.text('#total'), 'Total fp 10 samples, dwarf 10 samples · a width is fp + dwarf');
  expect((await page.hover(59, 2))[2], 'Total −4 samples: fp 4 samples (40.00%), dwarf 8 samples (80.00%)');
  const tint = async (...place) => {
    const [red, , blue] = await page.colour(...place);
    return red > blue + 20 ? 'warm' : blue > red + 20 ? 'cool' : 'grey';
  };
  expect([await tint(50, 1), await tint(50, 2), await tint(85, 2), await tint(99, 2)], ['grey', 'cool', 'warm', 'cool']);
  expect((await page.rows('#rows tr')).slice(0, 2), ['−2 samples|−20.00%|−2 samples|−20.00%|hidden', '+2 samples|+20.00%|+2 samples|+20.00%|leaf']);
  expect(await page.search('leaf'), 'Matched fp 100%, dwarf 80.00% · 1 function');
  await page.choose('#event', 'dwarf');
  expect(await page.hover(81, 2), ['hidden', '', 'Total 2 samples (20.00%)', 'Self 2 samples (20.00%)']);
});

on('names', 'names stay text', async () => {
  const names = ['</script>', '<!--', 'a;b', 'two�lines�', `"it's" \\ &amp;`, 'bad�', '<img src=x>', '{{data}}', '__proto__', '大小', '', '[guessed: no]'];
  expect((await functions()).sort(), [...names].sort());
  await page.click(50, 7);
  expect(await page.texts('#details h2, #inspector h2, #callers .name, #callees .name'), [names[6], names[6], names[5], names[7]]);
  const odd = `</script><!--<b>"'��`;
  expect(await page.texts('#event option, #thread optgroup option, #about'), [odd, `${odd} 1/1 (100%)`, odd]);
  expect(await page.search('" \\ &'), 'Matched 100%; 100% of the zoom · 1 function');
});

on('large', 'narrow frames and deep stacks', async () => {
  match(await page.nameAt(99.9, 1), /narrow frames$/);
  await page.click(99.9, 1);
  await page.click(99.9, 1);
  expect(await page.nameAt(99.9, 1), 'thin11999');
  await page.press('0');
  await page.search('deep905');
  await page.press('Enter', 'Escape');
  expect(await page.text('#details h2'), 'deep905');
  await tab.$eval('#scroller', (e, top) => { e.scrollTop = top; }, 900 * ROW);
  await page.click(1, 9, { count: 2 }); // the first click scrolls the graph
  expect([await page.text('#inspector h2'), await page.nameAt(99, 3)], ['deep909', 'deep909']);
});

on('empty', 'empty', async () => {
  await page.press('ArrowDown', 'Enter', 'Backspace', 'i', 'n');
  expect([await page.text('#notice'), await page.search('x')], ['No samples.', 'Matched 0% · 0 functions']);
});

on('events', 'the theme outlasts a reload', async () => {
  const light = await page.colour(70, 1);
  await tab.click('#theme');
  const dark = await page.colour(70, 1);
  notDeepEqual(dark, light);
  await tab.reload();
  await page.loaded();
  expect(await page.colour(70, 1), dark);
});

on('events#search=alloc', 'a small touch screen', async () => {
  await tab.touchscreen.tap(...await page.point(60, 2));
  expect([await page.text('#details h2'), await page.get('#reset', 'disabled')], ['draw', true]);
  await tab.touchscreen.tap(...await page.point(60, 2));
  await page.shows('#total', 'Total 100 ms · zoomed to 25.00%');
  await tab.evaluate(() => scrollTo(0, 1000));
  for (const selector of ['#total', '#warnings li', '#matched']) {
    const { left, top, right, bottom } = await page.box(selector);
    ok(left >= 0 && top >= 0 && right <= 640 && bottom <= 600, selector);
  }
}, { width: 640, height: 600, hasTouch: true });

await Promise.all(cases);
await browser.close();
