// Lays a tree out in rows, draws them, and follows the pointer and the arrow keys.

const NARROWEST = 2; // pixels; narrower siblings share a box

const byId = id => document.getElementById(id);

// The children of a branch from the first-th on, as one range of stacks.
function narrowChildren(tree, branch, first) {
  const children = tree.children(branch), range = { from: children[first].from, to: children.at(-1).to };
  return Object.assign(tree.sum(range), range, { first, count: children.length - first });
}

// Returns rows of boxes. A box shows a branch or, if it has `narrow`, some of that branch's children.
// The zoom is such a pair too, and fills the width.
function layOut(tree, zoom, width) {
  const rows = [], scale = width / (zoom.narrow ?? zoom.branch).value;
  for (let branch = zoom.branch; branch; branch = branch.parent) rows.push([{ branch, x: 0, width, row: branch.depth }]);
  rows.reverse();
  for (;;) {
    const boxes = [], row = rows.length;
    for (const parent of rows.at(-1)) {
      if (parent.narrow) continue;
      const children = tree.children(parent.branch);
      const first = parent.branch === zoom.branch && zoom.narrow ? zoom.narrow.first : 0;
      for (let i = first, x = parent.x; i < children.length; i++) {
        const branch = children[i], width = branch.value * scale;
        // The zoom's first child always shows, so that zooming in on the rest gets somewhere.
        if (width < NARROWEST && (parent.branch !== zoom.branch || i > first)) {
          const narrow = narrowChildren(tree, parent.branch, i);
          boxes.push({ branch: parent.branch, narrow, x, width: narrow.value * scale, row });
          break;
        }
        boxes.push({ branch, x, width, row });
        x += width;
      }
    }
    if (boxes.length === 0) return rows;
    rows.push(boxes);
  }
}

class Graph {
  scroller = byId('scroller');
  canvas = byId('canvas');
  rows = [];
  selected = null; // the box under the pointer, or where the arrow keys are

  // onZoom is given a branch and, for a box of narrow frames, those.
  constructor(onZoom) {
    const { scroller, canvas } = this;
    this.onZoom = onZoom;
    canvas.addEventListener('mousemove', e => this.select(this.boxAt(e), e));
    canvas.addEventListener('mouseleave', () => this.select(null));
    canvas.addEventListener('click', e => {
      const box = this.boxAt(e);
      if (box) onZoom(box);
    });
    scroller.addEventListener('wheel', () => this.select(null), { passive: true });
    scroller.addEventListener('scroll', () => this.draw());
    new ResizeObserver(() => this.tree && this.show(this.tree, this.zoom, this.search)).observe(scroller);
  }

  show(tree, zoom, search) {
    const width = this.scroller.clientWidth, moved = tree !== this.tree || zoom !== this.zoom;
    const resized = width !== this.width;
    Object.assign(this, { tree, zoom, search, width });
    if (moved || resized) {
      this.rows = tree.root.value ? layOut(tree, zoom, width) : [];
      byId('sheet').style.height = `${this.rows.length * ROW}px`;
      this.select(null);
    }
    if (moved) { // leave most of the window to what is below the zoom
      const y = zoom.branch.depth * ROW, height = this.scroller.clientHeight;
      this.scroller.scrollTop = y < height / 3 ? 0 : y - 4 * ROW;
    }
    this.draw();
  }

  lookOf(box) {
    const { tree, search, zoom } = this, { branch, narrow } = box, sum = narrow ?? branch;
    const look = { label: boxName(tree, box), neutral: narrow || !branch.parent, faded: box.row < zoom.branch.depth };
    if (tree.isDifference) look.balance = (sum.plus - sum.minus) / sum.value;
    if (!look.neutral) {
      look.kind = branch.frame;
      look.guessed = branch.guessed / branch.value;
    }
    if (search) {
      look.matched = narrow ? search.sum(narrow, box.row).value / narrow.value : +(!look.neutral && search.matches(branch.frame));
      look.faded = !look.matched;
    }
    return look;
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller, top = Math.round(scrollTop);
    const painter = new Painter(prepare(this.canvas, this.width, clientHeight));
    for (const row of this.rows.slice(Math.floor(top / ROW), Math.ceil((top + clientHeight) / ROW))) {
      for (const box of row) painter.frame(this.lookOf(box), box.x, box.row * ROW - top, box.width);
    }
  }

  boxAt({ clientX, clientY }) {
    const sheet = byId('sheet').getBoundingClientRect(), x = clientX - sheet.left;
    return this.rows[Math.floor((clientY - sheet.top) / ROW)]?.find(box => box.x <= x && x < box.x + box.width);
  }

  // Outlines a box, and shows its details by the pointer, or else by the box.
  select(box, pointer) {
    const outline = byId('outline'), details = byId('details');
    outline.hidden = details.hidden = !box;
    this.canvas.classList.toggle('pointing', !!box);
    if (box && box !== this.selected) {
      Object.assign(outline.style, { left: `${box.x}px`, top: `${box.row * ROW}px`, width: `${box.width}px`, height: `${ROW - 1}px` });
      details.replaceChildren(...describeBox(this.tree, box, this.zoom.narrow ?? this.zoom.branch));
    }
    this.selected = box;
    if (!box) return;
    if (!pointer) outline.scrollIntoView({ block: 'nearest' });
    const { left, top, bottom } = outline.getBoundingClientRect(), { offsetWidth, offsetHeight } = details;
    details.style.left = `${Math.max(0, Math.min((pointer?.clientX ?? left) + 12, innerWidth - offsetWidth - 8))}px`;
    details.style.top = `${bottom + offsetHeight + 12 < innerHeight ? bottom + 8 : Math.max(0, top - offsetHeight - 8)}px`;
  }

  selectZoom() { this.select(this.rows[this.zoom.branch.depth]?.[0]); }

  // Moves the selection along its row, or to the row above or below.
  move(across, down) {
    const from = this.selected;
    if (!from) return this.selectZoom();
    const row = this.rows[from.row + down] ?? [];
    const parentOf = box => box.narrow ? box.branch : box.branch.parent;
    const to = across ? row[row.indexOf(from) + across]
      : row.find(box => down > 0 ? !from.narrow && parentOf(box) === from.branch : box.branch === parentOf(from));
    this.select(to ?? from);
  }

  zoomToSelected() {
    if (this.selected) this.onZoom(this.selected);
    this.selectZoom();
  }

  zoomOut() {
    const { branch, narrow } = this.zoom;
    this.onZoom({ branch: narrow ? branch : branch.parent ?? branch });
    this.selectZoom();
  }
}
