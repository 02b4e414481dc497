package fpwalk

import (
	"cmp"
	"iter"
	"math"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Chain is the user part of a chain that the kernel followed, as with "perf record -g".
// The kernel checks nothing, so a chain can go on into junk, or round a record that points at itself.
type Chain struct {
	// Cut says that the chain is as long as the kernel allows, so that the stack may go on.
	Cut bool
	// Mask has the bits of a return address that are not a signature. At first it has all.
	Mask uint64

	addrs      perfdata.Words
	callOffset uint64
}

// Limit returns the most addresses that the kernel puts in an event's chains, its own among them.
func Limit(event *perfdata.Event) int { return cmp.Or(event.MaxStack, 127) }

// NewChain returns the user chain of a sample, whose task has the given architecture.
func NewChain(chains perfdata.Chains, event *perfdata.Event, task frame.Arch) Chain {
	return Chain{
		Cut:  chains.User.Len()+chains.Kernel.Len() >= Limit(event),
		Mask: math.MaxUint64, addrs: chains.User, callOffset: task.ABI().CallOffset(),
	}
}

// Leaf returns the instruction that was sampled or that entered the kernel, or 0 if the chain is empty.
func (c *Chain) Leaf() uint64 {
	if c.addrs.Len() == 0 {
		return 0
	}
	return c.addrs.At(0)
}

// Call returns an address inside the call before a return address. That is the one
// to look up, since a call can be the last instruction of its function.
func (c *Chain) Call(ra uint64) uint64 { return ra&c.Mask - c.callOffset }

// Len returns the number of addresses, the leaf among them.
func (c *Chain) Len() int { return c.addrs.Len() }

// Caller returns the address of the i-th caller's Call, counting from 1.
func (c *Chain) Caller(i int) uint64 { return c.Call(c.addrs.At(i)) }

// Calls yields each caller's index, from 1, and the address of its Call.
func (c *Chain) Calls() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for i := 1; i < c.addrs.Len(); i++ {
			if !yield(i, c.Caller(i)) {
				return
			}
		}
	}
}

// MayLoop reports whether the kernel may have gone round the i-th caller's record until
// it reached its limit. Deep recursion looks the same: only the code can tell them apart.
func (c *Chain) MayLoop(i int) bool { return c.Cut && c.addrs.At(i) == c.addrs.At(c.addrs.Len()-1) }

// Walk appends the chain's return addresses, and says why it ended. It stops before the first address for
// which executable reports false. Nothing in a chain marks its root: a whole one ends with frame.NoFramePointer.
func (c *Chain) Walk(out []uint64, executable func(uint64) bool) ([]uint64, frame.End) {
	for _, call := range c.Calls() {
		if !executable(call) {
			return out, frame.NoFramePointer
		}
		out = append(out, call+c.callOffset)
	}
	if c.Cut {
		return out, frame.ChainLimit
	}
	return out, frame.NoFramePointer
}
