// Package fpwalk follows chains of frame pointers: through a stack copy, with
// [Layout.Walk], or as the kernel recorded them, with [Chain.Walk].
//
// The chain shows only functions that built a frame record. One that did not
// leaves its caller's frame pointer in place, which passes every check here, so
// that the caller is silently skipped. Telling the two apart takes the code or
// its unwind tables.
package fpwalk

import "github.com/perfunwind/perfunwind/frame"

// A Layout says where a frame record lies, in bytes from the frame pointer.
type Layout struct {
	Name     string
	CallerFP int
	Return   int
	CallerSP int // where the caller's stack pointer was
	// Floats says that the record can lie anywhere in the frame, so that CallerSP is only the least that it can be.
	Floats bool
	// Alt says that the chain runs through Core.AltFP.
	Alt bool
	// ShortLeaves says that a leaf may save only the frame pointer, in the place of the return address, as GCC's do.
	ShortLeaves bool
}

// The layouts. 32-bit ARM has one for each compiler, and none for GCC's Thumb code.
var (
	AMD64      = Layout{Name: "x86-64", Return: 8, CallerSP: 16}
	I386       = Layout{Name: "i386", Return: 4, CallerSP: 8}
	ARM64      = Layout{Name: "arm64", Return: 8, CallerSP: 16, Floats: true}
	RISCV64    = Layout{Name: "riscv64", CallerFP: -16, Return: -8, Floats: true, ShortLeaves: true}
	APCS       = Layout{Name: "APCS", CallerFP: -12, Return: -4, CallerSP: 4}
	ARMGCC     = Layout{Name: "GCC ARM", CallerFP: -4, CallerSP: 4}
	ARMClang   = Layout{Name: "clang ARM", Return: 4, CallerSP: 8}
	ThumbClang = Layout{Name: "clang Thumb", Return: 4, CallerSP: 8, Alt: true}
)

// Layouts returns an architecture's layouts. The first is the one that its kernel follows.
func Layouts(arch frame.Arch) []Layout {
	if int(arch) < len(layouts) {
		return layouts[arch]
	}
	return nil
}

var layouts = [...][]Layout{
	frame.AMD64:   {AMD64},
	frame.I386:    {I386},
	frame.ARM64:   {ARM64},
	frame.RISCV64: {RISCV64},
	frame.ARM:     {APCS, ARMGCC, ARMClang, ThumbClang},
}

// Pointer returns the register that the chain runs through.
func (l *Layout) Pointer(c *frame.Core) *uint64 {
	if l.Alt {
		return &c.AltFP
	}
	return &c.FP
}

// Step moves to the caller, or says why it cannot and leaves c alone.
//
// The record must be aligned, inside the copy and not below the stack pointer,
// so every step makes progress. The caller must still check that the new PC is executable.
func (l *Layout) Step(c *frame.Core, stack *frame.Stack) frame.End {
	pointer := l.Pointer(c)
	fp, word := *pointer, uint64(stack.WordSize)
	callerSP := fp + uint64(l.CallerSP)
	if fp&(word-1) != 0 || fp == 0 || fp+uint64(l.CallerFP) < c.SP || callerSP < fp {
		return frame.NoFramePointer
	}
	callerFP, ok1 := stack.Word(fp + uint64(l.CallerFP))
	ra, ok2 := stack.Word(fp + uint64(l.Return))
	if !ok1 || !ok2 {
		if end := stack.Miss(fp); end != frame.Corrupt {
			return end
		}
		return frame.NoFramePointer
	}
	if l.ShortLeaves && c.LR != 0 && isFramePointer(ra, fp, stack) {
		callerFP = ra
		ra = c.LR
	}
	*pointer = callerFP
	c.PC = ra
	c.SP = callerSP
	c.LR = 0
	return frame.Continue
}

// isFramePointer reports whether a word can point at the frame of a caller of the frame at fp.
func isFramePointer(word, fp uint64, stack *frame.Stack) bool {
	const alignment = 16
	return word > fp && word%alignment == 0 && word-stack.Base <= uint64(len(stack.Data))
}

// Follow visits each frame of the chain that starts at c, that one first, and says why it ended. visit
// returns the layout of the frame's record, or nil to end the chain with frame.NoFramePointer.
func Follow(c frame.Core, stack *frame.Stack, visit func(frame.Core) *Layout) frame.End {
	for {
		layout := visit(c)
		if layout == nil {
			return frame.NoFramePointer
		}
		if end := layout.Step(&c, stack); end != frame.Continue {
			return end
		}
	}
}

// Walk appends the return addresses of the chain that starts at c, and says why it ended.
// It stops before the first address for which executable reports false.
func (l *Layout) Walk(out []uint64, c frame.Core, stack *frame.Stack, executable func(uint64) bool) ([]uint64, frame.End) {
	if end := l.Step(&c, stack); end != frame.Continue {
		return out, end
	}
	end := Follow(c, stack, func(c frame.Core) *Layout {
		if !executable(c.PC) {
			return nil
		}
		out = append(out, c.PC)
		return l
	})
	return out, end
}
