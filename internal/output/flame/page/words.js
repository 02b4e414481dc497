// Puts numbers and frames into words.

const numberFormat = new Intl.NumberFormat('en-US');

function formatTime(nanoseconds) {
  const [scale, unit] = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']].find(([s]) => nanoseconds >= s) ?? [1, 'ns'];
  return `${numberFormat.format(+(nanoseconds / scale).toFixed(2))} ${unit}`;
}

function formatCount(n, thing) { return `${numberFormat.format(n)} ${thing}${n === 1 ? '' : 's'}`; }

function formatValue(value, column) {
  return column.unit === 'nanoseconds' ? formatTime(value) : formatCount(value, column.weights ? 'event' : 'sample');
}

// Only none reads 0%, and only all reads 100%.
function formatShare(part, whole) {
  if (part === 0) return '0%';
  if (part === whole) return '100%';
  const share = (100 * part / whole).toFixed(2);
  return share === '0.00' ? '<0.01%' : share === '100.00' ? '>99.99%' : `${share}%`;
}

// The names of the two sides of a difference.
function sideNames({ profile, column }) {
  return [1, -1].map(side => profile.series.filter((_, i) => column.factors[i] === side).join(' + '));
}

function describeShare(tree, part, whole) {
  if (!tree.isDifference) return formatShare(part.value, whole.value);
  const [plus, minus] = sideNames(tree);
  return `${plus} ${formatShare(part.plus, whole.plus)}, ${minus} ${formatShare(part.minus, whole.minus)}`;
}

function boxName(tree, { branch, narrow }) {
  if (narrow) return formatCount(narrow.count, 'narrow frame');
  return branch.parent ? tree.profile.names[branch.frame >>> KIND_BITS] : 'all';
}

// Strings become text nodes, never markup.
function element(tag, ...children) {
  const e = document.createElement(tag);
  e.append(...children);
  return e;
}

// The contents of the details of a box. `zoomed` is the sum that fills the graph's width.
function describeBox(tree, box, zoomed) {
  const { branch, narrow } = box, { root, column } = tree, sum = narrow ?? branch;
  const notes = [];
  if (narrow) {
    notes.push('zoom in to see them');
  } else {
    if (branch.frame & KERNEL) notes.push('kernel');
    if (branch.frame & INLINED) notes.push('inlined');
    if (branch.frame & MARKER) notes.push('a marker, not a function');
    if (branch.guessed) notes.push(`${formatShare(branch.guessed, branch.value)} in guessed stacks`);
  }

  const cell = (value, whole) => [formatValue(value, column), formatShare(value, whole)];
  const cells = s => {
    if (!tree.isDifference) return cell(s.value, root.value);
    const change = s.plus - s.minus;
    const sign = change > 0 ? '+' : change < 0 ? '−' : '';
    return [...cell(s.plus, root.plus), ...cell(s.minus, root.minus), sign + formatValue(Math.abs(change), column)];
  };
  const rows = [['Total', ...cells(sum)]];
  const self = !narrow && tree.self(branch);
  if (self) rows.push(['Self', ...cells(self)]);
  if (tree.isDifference) {
    const [plus, minus] = sideNames(tree);
    rows.unshift(['', plus, '', minus, '', `${plus} − ${minus}`]);
  } else if (zoomed !== root && sum.value <= zoomed.value) {
    rows.push(['Of the zoom', '', formatShare(sum.value, zoomed.value)]);
  }
  return [
    element('h2', boxName(tree, box)),
    element('p', notes.join(', ')),
    element('table', ...rows.map(row => element('tr', ...row.map(text => element('td', text))))),
  ];
}
