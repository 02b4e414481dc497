// The call tree of one column and some threads.

// A sum of stacks. In a difference, `minus` is the part that counts against, and `value` both sides together.
class Sum {
  value = 0;
  minus = 0;
  get plus() { return this.value - this.minus; }
}

// A frame of the tree. Its stacks are tree.order[from] up to tree.order[to].
class Branch extends Sum {
  from = 0;
  to = 0;
  guessed = 0; // how much of its value is in guessed stacks
  children = null; // the widest first, once Tree.children has been asked

  constructor(parent, frame) {
    super();
    this.parent = parent;
    this.frame = frame;
    this.depth = parent ? parent.depth + 1 : 0;
  }

  // The frames that lead to it from the root.
  get path() {
    const path = [];
    for (let b = this; b.parent; b = b.parent) path.push(b.frame);
    return path.reverse();
  }
}

// What each stack counts for in a column; negative if it counts against.
function columnValues({ stacks }, column) {
  return (column.weights ? stacks.weight : stacks.count).map((value, s) => value * column.factors[stacks.series[s]]);
}

// A tree grows only where it is looked at: most of a large one is far narrower than a pixel.
class Tree {
  constructor(profile, column, hasThread, inverted) {
    this.profile = profile;
    this.column = column;
    this.inverted = inverted;
    this.isDifference = column.factors.some(factor => factor < 0);
    this.values = columnValues(profile, column);
    const threads = profile.threads.map(hasThread), order = new Uint32Array(profile.stackCount);
    this.root = new Branch(null, 0);
    this.values.forEach((value, s) => {
      if (value === 0 || !threads[profile.stacks.thread[s]]) return;
      order[this.root.to++] = s;
      this.count(this.root, s);
    });
    this.order = order.subarray(0, this.root.to);
    // For children(): a copy of the order, each stack's child, and each frame's child plus one.
    this.spare = new Uint32Array(this.order.length);
    this.childOfStack = new Uint32Array(this.order.length);
    this.childOfFrame = new Uint32Array(profile.names.length << KIND_BITS);
  }

  add(sum, s) {
    const value = this.values[s];
    sum.value += Math.abs(value);
    if (value < 0) sum.minus -= value;
  }

  count(branch, s) {
    this.add(branch, s);
    if (this.profile.stacks.guessed[s]) branch.guessed += Math.abs(this.values[s]);
  }

  // The frame of a stack that follows `depth` others, or -1.
  frameAt(s, depth) {
    const { starts, frames } = this.profile.stacks;
    if (depth >= starts[s + 1] - starts[s]) return -1;
    return frames[this.inverted ? starts[s + 1] - 1 - depth : starts[s] + depth];
  }

  // Sorts a branch's stacks by child. Those that end in it come last.
  children(branch) {
    if (branch.children) return branch.children;
    const { order, spare, childOfStack, childOfFrame } = this, { from, to, depth } = branch;
    const found = [new Branch(branch, -1)]; // the first takes the stacks that end here
    for (let i = from; i < to; i++) {
      const s = spare[i] = order[i], frame = this.frameAt(s, depth);
      const child = childOfStack[i] = frame < 0 ? 0 : (childOfFrame[frame] ||= found.push(new Branch(branch, frame)) - 1);
      found[child].to++;
      this.count(found[child], s);
    }
    const children = found.slice(1).sort((a, b) => b.value - a.value || a.frame - b.frame);
    let next = from;
    for (const child of [...children, found[0]]) {
      const size = child.to;
      child.from = child.to = next;
      next += size;
    }
    for (let i = from; i < to; i++) order[found[childOfStack[i]].to++] = spare[i];
    for (const child of children) childOfFrame[child.frame] = 0;
    return branch.children = children;
  }

  // Follows a path as far as it exists.
  find(path) {
    let branch = this.root;
    for (const frame of path) {
      const child = this.children(branch).find(c => c.frame === frame);
      if (!child) break;
      branch = child;
    }
    return branch;
  }

  // Adds up the stacks of a range that pass a test.
  sum({ from, to }, test = () => true) {
    const sum = new Sum();
    for (let i = from; i < to; i++) if (test(this.order[i])) this.add(sum, this.order[i]);
    return sum;
  }

  // What was spent in the frame itself.
  self(branch) {
    if (this.inverted) return branch.depth === 1 ? branch : null;
    return this.sum(branch, s => this.frameAt(s, branch.depth) < 0);
  }

  // For each stack, the depth of its deepest frame whose name is marked; 0 if it has none.
  deepest(marked) {
    const { starts, frames } = this.profile.stacks, depths = new Uint32Array(this.values.length);
    const step = this.inverted ? 1 : -1;
    for (let s = 0; s < depths.length; s++) {
      let depth = starts[s + 1] - starts[s], i = this.inverted ? starts[s] : starts[s + 1] - 1;
      for (; depth > 0 && !marked[frames[i] >>> KIND_BITS]; i += step) depth--;
      depths[s] = depth;
    }
    return depths;
  }
}

// A search of a tree. It counts stacks, so recursion and nested matches count once.
class Search {
  // Throws a SyntaxError for a bad regular expression.
  constructor(tree, query, isRegex) {
    const pattern = isRegex ? new RegExp(query) : new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i');
    this.tree = tree;
    this.marked = tree.profile.names.map(name => pattern.test(name));
    this.depths = tree.deepest(this.marked);
  }

  matches(frame) { return this.marked[frame >>> KIND_BITS]; }

  // The stacks of a range that match at a depth, or deeper.
  sum(range, depth = 1) { return this.tree.sum(range, s => this.depths[s] >= depth); }
}
