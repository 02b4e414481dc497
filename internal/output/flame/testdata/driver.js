// Opens flame graphs in a frame and sends them events. It sees only what a person would: text and pixels.

const ROW = 18;

const once = (target, event) => new Promise(resolve => target.addEventListener(event, resolve, { once: true }));

function expect(got, want) {
  const [a, b] = [JSON.stringify(got), JSON.stringify(want)];
  if (a !== b) throw new Error(`got ${a}, want ${b} ${new Error().stack.match(/cases\.js:\d+/)}`);
}

class Page {
  static async open(address) {
    const frame = Object.assign(document.createElement('iframe'), { src: address, width: 1100, height: 500 });
    document.body.prepend(frame);
    await once(frame, 'load');
    const page = Object.assign(new Page(), { frame, window: frame.contentWindow });
    while (page.get('notice').textContent.startsWith('Loading')) await new Promise(resolve => setTimeout(resolve, 1));
    return page;
  }

  get(id) { return this.window.document.getElementById(id); }
  texts(selector) { return [...this.window.document.querySelectorAll(selector)].map(e => e.textContent); }

  // A place in the graph is a percentage of its width, and a row.
  mouse(type, percent, row) {
    const { left, top, width } = this.get('canvas').getBoundingClientRect();
    const place = { clientX: left + width * percent / 100, clientY: top + (row + 0.5) * ROW, bubbles: true };
    this.window.document.elementFromPoint(place.clientX, place.clientY).dispatchEvent(new MouseEvent(type, place));
  }

  click(percent, row) { this.mouse('click', percent, row); }

  hover(percent, row) {
    this.mouse('mousemove', percent, row);
    return this.details;
  }

  nameAt(percent, row) { return this.hover(percent, row)?.[0] ?? null; }

  // The name, the notes, and the rows of the table.
  get details() {
    if (this.get('details').hidden) return null;
    const rows = [...this.get('details').querySelectorAll('tr')];
    return [...this.texts('#details h2, #details p'), ...rows.map(row => [...row.cells].map(c => c.textContent).filter(Boolean).join('|'))];
  }

  // The colours of 14 pixels in a line of a row.
  pixels(percent, row, line) {
    const canvas = this.get('canvas'), copy = new OffscreenCanvas(14, 1).getContext('2d');
    copy.drawImage(canvas, -Math.round(canvas.width * percent / 100), -(row * ROW + line));
    const { data } = copy.getImageData(0, 0, 14, 1);
    return Array.from({ length: 14 }, (_, i) => [...data.slice(4 * i, 4 * i + 4)]);
  }

  colour(percent, row) { return this.pixels(percent, row, 8)[0]; }

  press(...keys) {
    for (const key of keys) {
      this.window.document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true, cancelable: true }));
    }
  }

  choose(id, text) {
    const select = this.get(id);
    select.value = [...select.options].find(option => option.text.startsWith(text)).value;
    select.dispatchEvent(new Event('change'));
  }

  search(text) {
    this.get('search').value = text;
    this.get('search').dispatchEvent(new Event('input'));
    return this.get('matched').value;
  }

  async back() {
    this.window.history.back();
    await once(this.window, 'popstate');
  }
}

async function run(cases) {
  // Chromium dumps the DOM once it has loaded, which a frame that is still being written puts off.
  const hold = document.body.appendChild(document.createElement('iframe')).contentDocument;
  hold.open();
  for (const [title, address, test] of cases) {
    const result = Object.assign(document.createElement('li'), { title, textContent: 'ok' });
    const page = await Page.open(address);
    try {
      await test(page);
    } catch (error) {
      result.textContent = error.message;
    }
    page.frame.remove();
    document.getElementById('results').append(result);
  }
  document.title = 'finished';
  hold.close();
}
