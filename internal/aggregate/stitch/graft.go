package stitch

import (
	"slices"
)

const (
	// agreeing is how many rooted samples before one, and how many after, must share a frame for it to be taken across a gap.
	agreeing = 5
	// farthest is how many samples away they may be.
	farthest = 256
)

// A step is a frame on the way to a root.
type step struct{ site, sp uint32 }

// A grafter roots the stacks that no evidence leads on from. A frame that the thread
// had at one address for a while before a sample, and still had after it, was there all along.
type grafter struct {
	*extender
	rooted map[uint32][]step // of recent views, from the root inwards; nil if they reach none
}

// graft returns the outer frames that a view's neighbours share above a stack pointer, the innermost first.
func (g *grafter) graft(view, sp uint32) []uint32 {
	before, after := g.neighbours(view, -1), g.neighbours(view, 1)
	if len(before) < agreeing || len(after) < agreeing {
		return nil
	}
	sites := g.shared(fromOneDepth(slices.Concat(before, after)), sp)
	// Past the start-up code, the innermost shared frames are those that a loop can leave and come back to.
	const startUp, mostDoubted = 8, 10
	sites = sites[:len(sites)-min(max(len(sites)-startUp, 0)/2, mostDoubted)]
	slices.Reverse(sites)
	return sites
}

// fromOneDepth drops the outer frames that not all of some stacks reach: each may end anywhere in the start-up code.
func fromOneDepth(stacks [][]step) [][]step {
	top := stacks[0][0].sp
	for _, stack := range stacks {
		if int32(stack[0].sp-top) < 0 {
			top = stack[0].sp
		}
	}
	for i, stack := range stacks {
		for len(stack) > 0 && int32(stack[0].sp-top) > 0 {
			stack = stack[1:]
		}
		stacks[i] = stack
	}
	return stacks
}

// shared returns the frames that all of some stacks have above a stack pointer, from the root.
// The first that makes different calls in them is the last, and is named as a whole.
func (g *grafter) shared(stacks [][]step, sp uint32) (sites []uint32) {
	for depth, f := range stacks[0] {
		if int32(f.sp-sp) <= 0 {
			break
		}
		sameCall := true
		for _, other := range stacks[1:] {
			if depth == len(other) || other[depth].sp != f.sp {
				return sites
			}
			if other[depth].site == f.site {
				continue
			}
			if g.sites.FunctionOf(other[depth].site) != g.sites.FunctionOf(f.site) {
				return sites
			}
			sameCall = false
		}
		if !sameCall {
			return append(sites, g.code.wholeFunction(f.site))
		}
		sites = append(sites, f.site)
	}
	return sites
}

// neighbours returns the nearest rooted stacks of a view's thread, on one side in time.
func (g *grafter) neighbours(view uint32, direction int) (found [][]step) {
	at := int(g.when[view]) - 1
	for range farthest {
		at += direction
		if at < 0 || at == len(g.order) || g.views[g.order[at]].thread != g.views[view].thread || len(found) == agreeing {
			break
		}
		if stack := g.stackOf(g.order[at]); stack != nil {
			found = append(found, stack)
		}
	}
	return found
}

func (g *grafter) stackOf(id uint32) []step {
	const recent = 1024
	stack, known := g.rooted[id]
	if known {
		return stack
	}
	v := &g.views[id]
	var outer []uint32
	whole := v.whole
	if v.cut {
		outer, whole = g.extension(id)
	}
	if whole {
		for _, f := range g.frames(v) {
			stack = append(stack, step{f.site, f.sp})
		}
		for i, site := range outer {
			stack = append(stack, step{site, g.sps[i]})
		}
		slices.Reverse(stack)
	}
	if len(g.rooted) == recent {
		clear(g.rooted)
	}
	g.rooted[id] = stack
	return stack
}

// appendOuter appends all that can be added to a cut view, and reports whether that reaches a root.
func (g *grafter) appendOuter(frames []uint32, view uint32) ([]uint32, bool) {
	outer, whole := g.extension(view)
	frames = append(frames, outer...)
	v := &g.views[view]
	if whole || v.from == v.to || len(outer) >= maxFrames {
		return frames, whole
	}
	sp := g.sightings[v.to-1].sp
	if len(outer) > 0 {
		sp = g.sps[len(outer)-1]
	}
	grafted := g.graft(view, sp)
	if len(grafted) == 0 {
		return frames, false
	}
	return append(append(frames, g.sites.Missing), grafted[max(len(grafted)-maxFrames, 0):]...), true
}
