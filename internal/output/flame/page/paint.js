// How a frame looks. Each kind has a mark as well as a colour.

const ROW = 18; // pixels, with the gap below a frame
const FONT = '12px system-ui, sans-serif';

const isDark = () => document.documentElement.classList.contains('dark');

// Sizes and clears a canvas, and returns a context that draws in CSS pixels.
function prepare(canvas, width, height) {
  const scale = devicePixelRatio;
  canvas.width = Math.round(width * scale);
  canvas.height = Math.round(height * scale);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext('2d');
  context.scale(scale, scale);
  context.textBaseline = 'middle';
  return context;
}

// From 0 to 1, so that a function has one shade wherever it is.
function shadeOf(name) {
  let hash = 0;
  for (let i = Math.max(0, name.length - 24); i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 24) / 255;
}

// A look has a label, and may have:
//   kind      the bits of a frame
//   neutral   it is no one function
//   balance   in a difference, from 1 (only the first side has it) to -1
//   guessed   the share of its width to stripe
//   matched   the share of its width to highlight
//   faded     it is outside the zoom, or the search
function colourOf({ label, kind, neutral, balance }, dark) {
  // Strength is the distance from the page's colour.
  const colour = (hue, saturation, strength) =>
    dark ? `hsl(${hue} ${saturation * 0.65}% ${15 + strength * 0.62}%)` : `hsl(${hue} ${saturation}% ${100 - strength}%)`;
  if (balance) return colour(balance > 0 ? 20 : 212, 90, 11 + 21 * Math.sqrt(Math.abs(balance)));
  if (balance === 0 || neutral || kind & MARKER) return colour(220, 8, 14);
  const shade = shadeOf(label), strength = kind & INLINED ? 18 : 32;
  return kind & KERNEL ? colour(182 + 30 * shade, 62, strength) : colour(14 + 34 * shade, 92, strength);
}

class Painter {
  constructor(context) {
    this.context = context;
    this.dark = isDark();
    this.ink = this.dark ? '#f4f5f7' : '#16181d';
    this.stripes = this.pattern(7, 7, c => {
      for (let i = 0; i < 7; i++) c.fillRect(i, 6 - i, 1, 1);
    });
    this.dots = this.pattern(4, 1, c => c.fillRect(0, 0, 2, 1));
  }

  pattern(width, height, draw) {
    const context = new OffscreenCanvas(width, height).getContext('2d');
    context.fillStyle = `${this.ink}88`;
    draw(context);
    return this.context.createPattern(context.canvas, 'repeat');
  }

  fill(style, x, y, width, height) {
    this.context.fillStyle = style;
    this.context.fillRect(x, y, width, height);
  }

  frame(look, left, y, span) {
    const c = this.context, { kind, matched, guessed } = look, height = ROW - 1;
    const x = Math.round(left), whole = Math.max(Math.round(left + span) - x, 1), width = whole > 2 ? whole - 1 : whole;
    c.globalAlpha = look.faded ? 0.4 : 1;
    this.fill(colourOf(look, this.dark), x, y, width, height);
    if (matched) {
      c.globalAlpha = 1;
      this.fill(this.dark ? '#a52c9f' : '#f08aea', x, y, Math.max(width * matched, 1), height);
    }
    if (guessed) this.fill(this.stripes, x, y, width * guessed, height);
    if (kind & KERNEL) this.fill(`${this.ink}99`, x, y, width, 2);
    if (kind & INLINED) this.fill(this.dots, x, y + height - 1, width, 1);
    if (kind & MARKER && width > 2) {
      c.strokeStyle = this.ink;
      c.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    }
    if (width < 24) return;
    c.globalAlpha = look.faded ? 0.7 : 1;
    const font = `${kind & INLINED ? 'italic ' : ''}${kind & MARKER || matched === 1 ? 'bold ' : ''}${FONT}`;
    if (font !== this.font) c.font = this.font = font;
    c.fillStyle = this.ink;
    const sign = look.balance > 0 ? '▲ ' : look.balance < 0 ? '▼ ' : '';
    let label = this.fit(sign + look.label, width - 6);
    // A Go name starts with its package's path, which says the least.
    if (label.endsWith('…')) label = this.fit(sign + look.label.replace(/^[\w./-]+\//, ''), width - 6);
    c.fillText(label, x + 3, y + height / 2 + 1);
  }

  // Cuts a label short. Measuring is slow, so each try goes by how far off the last was.
  fit(label, room) {
    let length = Math.min(label.length, Math.ceil(room / 4));
    while (length > 0) {
      const text = length < label.length ? `${label.slice(0, length)}…` : label;
      const { width } = this.context.measureText(text);
      if (width <= room) return text;
      length = Math.min(length - 1, Math.floor(length * room / width));
    }
    return '';
  }
}

// The legend's entries, painted as frames are.
function legendOf(tree) {
  const entries = [
    ['kernel', { kind: KERNEL }], ['inlined', { kind: INLINED }], ['marker', { kind: MARKER }], ['guessed', { guessed: 1 }],
  ];
  if (tree.isDifference) {
    for (const [, look] of entries) look.balance = 0;
    const [plus, minus] = sideNames(tree);
    entries.unshift([`more in ${plus}`, { balance: 1, label: '' }], [`more in ${minus}`, { balance: -1, label: '' }], ['same', { balance: 0 }]);
  } else {
    entries.unshift(['user', {}]);
  }
  entries.push(['match', { matched: 1, balance: 0 }]);
  return entries.map(([name, look]) => {
    const canvas = element('canvas');
    new Painter(prepare(canvas, 30, ROW - 1)).frame({ label: 'fn', ...look }, 0, 0, 30);
    return element('li', canvas, name);
  });
}
