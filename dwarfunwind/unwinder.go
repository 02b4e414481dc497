package dwarfunwind

import (
	"math"
	"math/bits"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
)

// A Mapping is executable memory of a process.
type Mapping struct {
	Start, Length uint64
	Offset        uint64  // in the binary's file
	Binary        *Binary // nil if it is not to be had
}

// A Frame is one function's activation.
type Frame struct {
	// PC is the sampled or interrupted instruction or, in a caller, an address inside its call.
	PC uint64
	// Addr is PC as a link-time address of Binary, which is what symbols and line tables go by.
	Addr   uint64
	Binary *Binary // if nil, Addr is 0
}

// An Unwinder unwinds whole stacks by their unwind tables, for one goroutine. It evaluates the
// tables once for each address, whichever process maps the binary. The zero value is ready to use.
type Unwinder struct {
	cache    Cache
	binaries map[*Binary]uint32 // their numbers in the cache's keys
	sites    []site             // by the ID in the cache
	ids      []uint32
}

type site struct {
	binary       *Binary
	offset, addr uint64
}

// Unwind appends the frames of a stack to out, the innermost first, and says why they end: frame.Root
// if the stack is complete, and frame.CopyFull if it goes on beyond the copy. stack is a copy
// of the thread's stack from its stack pointer up, and of mappings that overlap the last counts.
func (u *Unwinder) Unwind(out []Frame, task frame.Arch, regs *frame.Regs, stack []byte, mappings []Mapping) ([]Frame, frame.End) {
	abi := task.ABI()
	core := regs.Core(abi)
	if task == frame.UnknownArch || core.SP == 0 {
		return out, frame.NoCallGraph
	}
	var (
		copied = frame.Stack{Base: core.SP, Data: stack, WordSize: abi.WordSize, Full: true}
		mask   = addressMask(abi, mappings)
		first  = len(out)
		all    = allRegs{*regs, first}
		pc     = core.PC
	)
	// That is twice the frames that a copy can hold. Only a loop through signal frames gets there.
	for len(out)-first < len(stack)/2+16 {
		m, ok := mappingOf(mappings, pc)
		switch {
		case !ok && len(out) == first:
			return out, frame.Unmapped
		case !ok:
			return out, frame.Corrupt
		case m.Binary == nil || m.Binary.abi != abi:
			return append(out, Frame{PC: pc}), frame.NoBinary
		}
		region := u.region(m)
		e := u.entry(m.Binary, Key{region.Binary, pc + region.Bias})
		out = append(out, u.frame(e.ID, &region))

		var end frame.End
		if e.Rule.NeedsRow() {
			end = all.stepThrough(out, &copied)
			core = all.Core(abi)
		} else {
			end = e.Rule.Step(&core, &copied)
		}
		if end != frame.Continue {
			return out, end
		}
		if e.Rule.Signal() {
			pc = core.PC
			continue
		}
		u.ids = u.cache.Run(slices.Grow(u.ids[:0], 64), &core, &copied, &region, mask, abi.CallOffset())
		for _, id := range u.ids {
			out = append(out, u.frame(id, &region))
		}
		pc = core.PC&mask - abi.CallOffset()
	}
	return out, frame.DepthLimit
}

// addressMask returns what strips the signature from a return address: that lies above every mapping's bits.
func addressMask(abi *frame.ABI, mappings []Mapping) uint64 {
	if !abi.SignsReturns {
		return math.MaxUint64
	}
	var used uint64
	for _, m := range mappings {
		used |= m.Start + m.Length - 1
	}
	return 1<<bits.Len64(used) - 1
}

// mappingOf returns the last mapping that holds an address, less what later ones have taken from it.
func mappingOf(mappings []Mapping, addr uint64) (Mapping, bool) {
	from, to := uint64(0), uint64(math.MaxUint64)
	for _, m := range slices.Backward(mappings) {
		switch end := m.Start + m.Length; {
		case addr < m.Start:
			to = min(to, m.Start)
		case addr >= end:
			from = max(from, end)
		default:
			from = max(from, m.Start)
			return Mapping{from, min(to, end) - from, m.Offset + from - m.Start, m.Binary}, true
		}
	}
	return Mapping{}, false
}

func (u *Unwinder) region(m Mapping) Region {
	number := u.binaries[m.Binary]
	if number == 0 {
		if u.binaries == nil {
			u.binaries = map[*Binary]uint32{}
		}
		number = uint32(len(u.binaries) + 1)
		u.binaries[m.Binary] = number
	}
	return Region{Start: m.Start, Size: m.Length, Bias: m.Offset - m.Start, Binary: number}
}

func (u *Unwinder) entry(b *Binary, key Key) *Entry {
	if e := u.cache.Get(key); e != nil {
		return e
	}
	addr := b.address(key.Offset)
	var row Row
	end := b.row(addr, &row)
	rule := Stop(end)
	if end == frame.Continue {
		rule = row.Rule(b.abi)
	}
	u.sites = append(u.sites, site{b, key.Offset, addr})
	return u.cache.Add(key, rule, uint32(len(u.sites)-1))
}

func (u *Unwinder) frame(id uint32, in *Region) Frame {
	s := &u.sites[id]
	return Frame{PC: s.offset - in.Bias, Addr: s.addr, Binary: s.binary}
}

// allRegs is all registers of the frame at an index. They are brought forward only when a rule needs them.
type allRegs struct {
	frame.Regs
	index int
}

// stepThrough takes the steps that are left, up to the last frame's caller, by their rows.
func (a *allRegs) stepThrough(frames []Frame, stack *frame.Stack) frame.End {
	var row Row
	for ; a.index < len(frames); a.index++ {
		f := frames[a.index]
		end := f.Binary.row(f.Addr, &row)
		if end == frame.Continue {
			end = row.Step(f.Binary.abi, &a.Regs, stack)
		}
		if end != frame.Continue {
			return end
		}
	}
	return frame.Continue
}
