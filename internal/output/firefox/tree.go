package firefox

import (
	"math/bits"
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/chunked"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A node is a frame, and the node of its caller.
type node struct{ prefix, frame int32 }

// none is the prefix of a root.
const none = -1

// A tree is the stack table, in which stacks share their outer frames and callers come first.
//
// The part of a stack that is new is added in one run, so a node's first child is the next
// node. Only the first of a run needs a place in the hash table: at most one for each stack.
type tree struct {
	nodes  chunked.List[node]
	leaves []int32 // by stack id
	slots  []int32 // nodes, plus one
}

// newTree makes the tree of a profile, given its frameEnds.
func newTree(p *model.Profile, ends []int32) *tree {
	n := p.Stacks.Len()
	t := &tree{leaves: make([]int32, n), slots: make([]int32, 1<<bits.Len(uint(n+n/2)))}
	var (
		locations []uint32
		path      []int32
	)
	for i := range n {
		locations = p.Stack(locations[:0], p.Stacks.At(i))
		path = path[:0]
		for _, id := range slices.Backward(locations) {
			for frame := ends[id-1]; frame < ends[id]; frame++ {
				path = append(path, frame)
			}
		}
		if len(path) == 0 { // the viewer would not count a sample that has no stack
			path = append(path, ends[len(ends)-1])
		}
		t.leaves[i] = t.add(path)
	}
	t.slots = nil
	return t
}

// add returns the node of some frames, the outermost first.
func (t *tree) add(path []int32) int32 {
	at := int32(none)
	for i, frame := range path {
		want := node{at, frame}
		if next := int(at) + 1; next < t.nodes.Len() && *t.nodes.At(next) == want {
			at++
			continue
		}
		slot := t.find(want)
		if *slot == 0 {
			*slot = int32(t.nodes.Len() + 1)
			return t.addRun(at, path[i:])
		}
		at = *slot - 1
	}
	return at
}

func (t *tree) addRun(prefix int32, path []int32) int32 {
	for _, frame := range path {
		t.nodes.Append(node{prefix, frame})
		prefix = int32(t.nodes.Len() - 1)
	}
	return prefix
}

// find returns a node's slot, or a free one.
func (t *tree) find(n node) *int32 {
	hash := (uint64(uint32(n.prefix))<<32 | uint64(n.frame)) * 0x9e3779b97f4a7c15
	for i := hash >> bits.LeadingZeros64(uint64(len(t.slots)-1)); ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if *slot == 0 || *t.nodes.At(int(*slot - 1)) == n {
			return slot
		}
	}
}

func (t *tree) write(d *document) {
	d.table("stackTable", t.nodes.Len(),
		numbers("frame", func(i int) int { return int(t.nodes.At(i).frame) }),
		optional("prefix", func(i int) int { return int(t.nodes.At(i).prefix) }),
	)
}
