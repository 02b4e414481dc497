// The pages are made by flame_test.go. In events.html, in percent of the width:
//
//   row 1   main 0-80                      [guessed] 80-92   [incomplete] 92-100
//   row 2   parse 0-50    draw 50-75       alloc             operator[]
//   row 3   parse 0-30    blend, inlined
//   row 4   alloc         fault, kernel
run([
  ['details', 'events.html', page => {
    expect(page.hover(99, 0), ['all', '12.00% in guessed stacks', 'Total|100 ms|100%', 'Self|0 ns|0%']);
    expect(page.hover(79, 1), ['main', '', 'Total|80 ms|80.00%', 'Self|5 ms|5.00%']);
    expect(page.hover(49, 2), ['parse', '', 'Total|50 ms|50.00%', 'Self|20 ms|20.00%']);
    expect(page.hover(77, 2), null);
    expect(page.hover(51, 3).slice(0, 2), ['blend', 'inlined']);
    expect(page.hover(74, 4).slice(0, 2), ['fault', 'kernel']);
    expect(page.hover(81, 2).slice(0, 2), ['alloc', '100% in guessed stacks']);
    expect(page.hover(93, 1).slice(0, 2), ['[incomplete: test]', 'a marker, not a function']);
    expect(page.texts('#about li'), ['perf record -g app', 'perf lost 2 samples']);
  }],

  ['marks', 'events.html', page => {
    const patterned = (...place) => new Set(page.pixels(...place).map(String)).size > 1;
    const edged = (percent, row) => String(page.pixels(percent, row, 0)[0]) !== String(page.colour(percent, row));
    const marks = (...place) => ({ striped: patterned(...place, 8), dotted: patterned(...place, 16), edged: edged(...place) });
    expect(marks(70, 2), { striped: false, dotted: false, edged: false });
    expect(marks(70, 3), { striped: false, dotted: true, edged: false });
    expect(marks(70, 4), { striped: false, dotted: false, edged: true });
    expect(marks(89, 2).striped, true);
    expect(page.texts('#legend li'), ['user', 'kernel', 'inlined', 'marker', 'guessed', 'match']);
  }],

  ['zoom', 'events.html', async page => {
    page.click(10, 2);
    expect(page.hover(59, 3), ['parse', '', 'Total|30 ms|30.00%', 'Self|0 ns|0%', 'Of the zoom|60.00%']);
    expect([page.nameAt(61, 3), page.nameAt(99, 2), page.nameAt(99, 1)], [null, 'parse', 'main']);
    page.click(10, 4);
    page.click(10, 4);
    expect(page.nameAt(99, 4), 'alloc');
    await page.back();
    expect([page.nameAt(99, 4), page.nameAt(59, 4)], [null, 'alloc']);
    page.get('reset').click();
    expect([page.nameAt(99, 2), page.get('reset').disabled], ['operator[]', true]);
  }],

  ['search', 'events.html', page => {
    const before = page.colour(45, 2);
    expect(page.search('PARSE'), 'Matched 50.00%'); // not 80: the recursion counts once
    const [red, green, blue] = page.colour(45, 2);
    expect([before[2] < before[1], red > green && blue > green], [true, true]);
    expect(page.search('[]'), 'Matched 8.00%');
    expect(page.search('parse|alloc'), 'Matched 0%');
    page.get('regex').click();
    expect(page.get('matched').value, 'Matched 62.00%');
    expect(page.search('('), 'Not a regular expression');
    page.click(10, 1);
    expect(page.search('^alloc$'), 'Matched 42.00%; 37.50% of the zoom');
  }],

  ['inverted', 'events.html', page => {
    page.click(10, 1);
    page.get('inverted').click();
    expect(page.hover(41, 1), ['alloc', '28.57% in guessed stacks', 'Total|42 ms|42.00%', 'Self|42 ms|42.00%']);
    expect(page.hover(29, 2), ['parse', '', 'Total|30 ms|30.00%']);
    expect([1, 2, 3, 4, 5].map(row => page.nameAt(43, row)), ['fault', 'blend', 'draw', 'main', null]);
    expect(page.search('draw'), 'Matched 25.00%');
  }],

  ['events', 'events.html', page => {
    expect(page.texts('#event option'), ['samples', 'cpu', 'off-cpu']);
    page.choose('event', 'samples');
    expect(page.hover(1, 1), ['main', '', 'Total|80 samples|80.00%', 'Self|5 samples|5.00%']);
    page.click(10, 3); // into frames that the next event lacks
    page.choose('event', 'off-cpu');
    expect(page.hover(74, 2).slice(0, 3), ['sleep', '', 'Total|6 s|75.00%']);
    expect(page.nameAt(76, 2), 'draw');
  }],

  ['threads', 'events.html', page => {
    expect(page.texts('#thread option'),
      ['All threads', 'worker, 2 threads (42.00%)', 'app 7/7 (58.00%)', 'worker 7/8 (25.00%)', 'worker 7/9 (17.00%)']);
    page.choose('thread', 'worker, 2');
    expect(page.hover(1, 1), ['main', '', 'Total|30 ms|71.43%', 'Self|5 ms|11.90%']);
    page.choose('thread', 'worker 7/9');
    expect(page.search('alloc'), 'Matched 70.59%');
    page.choose('event', 'off-cpu');
    expect(page.get('notice').textContent, 'No samples.');
  }],

  ['keyboard', 'events.html', page => {
    const after = (...keys) => { page.press(...keys); return page.details[0]; };
    expect(after('ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowRight'), 'draw');
    expect(after('ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowUp'), 'blend');
    expect([after('Enter'), page.nameAt(1, 4)], ['blend', 'fault']);
    expect([after('Backspace', 'Backspace'), page.nameAt(99, 1), page.nameAt(1, 2)], ['main', 'main', 'parse']);
    page.press('/', 'i');
    expect([page.window.document.activeElement.id, page.get('inverted').checked], ['search', false]);
    page.search('draw');
    page.press('Escape');
    expect([page.get('search').value, page.get('reset').disabled], ['', false]);
    page.press('0');
    expect(page.get('reset').disabled, true);
    page.press('i');
    expect(page.nameAt(1, 1), 'alloc');
  }],

  ['theme', 'events.html', page => {
    const look = () => [page.window.getComputedStyle(page.window.document.body).backgroundColor, String(page.colour(70, 1))];
    const before = look();
    page.get('theme').click();
    expect(look().map((now, i) => now === before[i]), [false, false]);
  }],

  ['link', 'events.html#event=0&inverted=1&search=draw&thread=nobody&zoom=x.y&narrow=99', page => {
    expect([page.hover(1, 1)[2], page.get('matched').value], ['Total|42 samples|42.00%', 'Matched 25.00%']);
  }],

  // Row 2 is middle 0-60, leaf 60-90 and hidden 90-100.
  ['difference', 'difference.html', page => {
    expect(page.hover(59, 2).slice(0, 4), ['middle', '', 'fp|dwarf|fp − dwarf', 'Total|4 samples|40.00%|8 samples|80.00%|−4 samples']);
    expect(page.hover(89, 2)[3], 'Total|6 samples|60.00%|0 samples|0%|+6 samples');
    expect(page.hover(91, 2)[4], 'Self|0 samples|0%|2 samples|20.00%|−2 samples');
    const tint = (...place) => {
      const [red, , blue] = page.colour(...place);
      return red > blue + 20 ? 'warm' : blue > red + 20 ? 'cool' : 'grey';
    };
    expect([tint(50, 1), tint(50, 2), tint(85, 2), tint(99, 2)], ['grey', 'cool', 'warm', 'cool']);
    expect(page.texts('#legend li').slice(0, 3), ['more in fp', 'more in dwarf', 'same']);
    expect(page.search('leaf'), 'Matched fp 100%, dwarf 80.00%');
    page.choose('event', 'dwarf');
    expect(page.hover(81, 2), ['hidden', '', 'Total|2 samples|20.00%', 'Self|2 samples|20.00%']);
  }],

  ['names', 'names.html', page => {
    const names = ['</script>', '<!--', 'a;b', 'two�lines�', `"it's" \\ &amp;`, 'bad�', '<img src=x>', '{{data}}', '__proto__', '大小', '', '[guessed: no]'];
    expect(names.map((_, i) => page.hover(50, i + 1).slice(0, 2)), names.map(name => [name, '']));
    const odd = `</script><!--<b>"'��`;
    expect(page.texts('#event option, #thread optgroup option, #about li'), [odd, `${odd} 1/1 (100%)`, odd]);
    expect(page.search('" \\ &'), 'Matched 100%');
  }],

  ['narrow', 'large.html', page => {
    expect(page.hover(80, 1), ['1,000 narrow frames', 'zoom in to see them', 'Total|1,000 samples|25.00%']);
    expect(page.search('thin00'), 'Matched 0.25%');
    page.click(80, 1);
    page.press('ArrowDown', 'ArrowDown');
    expect([page.details[0], page.nameAt(1, 1)], ['thin000', '999 narrow frames']);
  }],

  ['deep', 'large.html', page => {
    page.get('scroller').scrollTop = 900 * ROW;
    expect(page.nameAt(1, 5), 'deep905');
    page.click(1, 5);
    expect([page.nameAt(99, 4), page.colour(99, 4)[3]], ['deep905', 255]);
  }],

  ['empty', 'empty.html', page => {
    page.press('ArrowDown', 'Enter', 'Backspace', 'i');
    expect([page.get('notice').textContent, page.search('x')], ['No samples.', 'Matched 0%']);
  }],
]);
