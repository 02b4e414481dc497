// Package fit tests whether a binary's code can be what some samples ran. In the right
// file, return addresses follow calls and sampled addresses start instructions.
package fit

import (
	"debug/elf"

	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// A Witness is a place in a module that the samples show, whatever file stands for it.
type Witness struct {
	Offset uint64
	Kind   Kind
	// Misled says that the file in use led from it to no code, or has a call there that cannot reach the callee.
	Misled bool
}

// A Kind is how an address was come by.
type Kind uint8

// The kinds of Witness.
const (
	Sampled  Kind = iota
	Returned      // a return address in a stack
	Dropped       // one that a walk did not believe, or of a chain that broke
	numKinds
)

// A Score is how many witnesses of each kind a file's code could be checked against, and how many of them it failed.
type Score struct{ checked, failed [numKinds]int }

// Ample is how many witnesses make it safe to say that the code is that which ran.
const Ample = 32

// Checked returns how many witnesses the code could be checked against.
func (s Score) Checked() int { return s.checked[Sampled] + s.checked[Returned] + s.checked[Dropped] }

// Failed returns how many witnesses speak against the code.
func (s Score) Failed() int { return s.failed[Sampled] + s.failed[Returned] + s.failed[Dropped] }

// Refutes reports whether the failures are more than the right file can have. It has a few, where a
// table is wrong or code has data in it, so a file that is not otherwise in doubt is allowed more.
func (s Score) Refutes(inDoubt bool) bool {
	for kind, tolerance := range [...]int{Sampled: 16, Returned: 4} {
		checked, failed := s.checked[kind], s.failed[kind]
		if inDoubt && tolerance*failed > checked || failed >= 2 && 4*failed > checked {
			return true
		}
	}
	// A chain through code without frame pointers has some junk in any file.
	return s.failed[Dropped] >= 8 && 2*s.failed[Dropped] > s.checked[Dropped]+s.checked[Returned]
}

// Check scores a binary. walked says that it is the one by which the witnesses were found, and so to blame if they were misled.
func Check(b *object.Binary, witnesses []Witness, walked bool) Score {
	var s Score
	for _, w := range witnesses {
		w.Misled = w.Misled && walked
		ok, known := explains(b, w)
		if !known {
			continue
		}
		s.checked[w.Kind]++
		if !ok {
			s.failed[w.Kind]++
		}
	}
	return s
}

// explains reports whether the code agrees with a witness, if that can be known.
func explains(b *object.Binary, w Witness) (ok, known bool) {
	addr, loaded := b.File.Address(w.Offset)
	switch {
	case !loaded || b.File.Load(addr).Flags&elf.PF_X == 0:
		return false, w.Kind != Dropped
	case b.File.IsDebugOnly():
		return false, false
	case w.Kind != Sampled:
		_, ok = b.Code.CallBefore(addr)
		if ok || w.Kind == Returned {
			return ok && !w.Misled, true
		}
		f, inFunction := b.Function(addr)
		return false, inFunction && f.Start != addr&^1 && f.Start != addr // or it is only a pointer to a function
	case !b.Code.VariesInLength():
		return false, w.Misled
	}
	if fde, _, ok := b.FDE(addr); ok && !fde.IsSignal() { // which starts a byte early
		return b.Code.StartsInstruction(fde.Start, addr)
	}
	if f, ok := b.Function(addr); ok && f.Sized {
		return b.Code.StartsInstruction(f.Start, addr)
	}
	return false, false
}
