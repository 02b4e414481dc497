package insn

import (
	"math/bits"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
)

// A Frame is what a function has built by the time it reaches an instruction.
type Frame struct {
	// Reached says that a path leads to the instruction, even if it left SP unknown.
	Reached bool
	Row     dwarfunwind.Row
	// Layout is set if the frame pointer points at the function's own frame record.
	Layout *fpwalk.Layout
	// InLR says that the link register still holds the return address.
	InLR bool
	// KeepsFP says that the frame pointer is still the caller's.
	KeepsFP bool
}

// FromEntry steps from a function's first instruction to pc.
func (c *Code) FromEntry(entry, end, pc uint64) (Frame, bool) {
	var f Frame
	ok := false
	search(c.start(entry), end, func(m *machine) verdict {
		if m.pc != pc {
			return goOn
		}
		ok = m.built(&f)
		return found
	}, within(entry, end))
	return f, ok
}

// Prologue steps from a function's first instruction until it has built a frame record.
// It reports false for a function that builds none before its first call.
func (c *Code) Prologue(entry, end uint64) (Frame, bool) {
	var f Frame
	inside := within(entry, end)
	ok := search(c.start(entry), end, func(m *machine) verdict {
		if m.layout() != nil && m.built(&f) {
			return found
		}
		return goOn
	}, func(m *machine, e effect) verdict {
		if e.flow == call || e.flow == callIndirect {
			return abandon
		}
		return inside(m, e)
	})
	return f, ok
}

// AtSwitch steps from a function's first instruction to a jump through a table,
// made with the return address saved. ARM code moves SP only in prologues and
// epilogues, so that is the frame of the code that only such jumps lead to.
func (c *Code) AtSwitch(entry, end uint64) (Frame, bool) {
	var f Frame
	inside := within(entry, end)
	ok := search(c.start(entry), end, nil, func(m *machine, e effect) verdict {
		if f = (Frame{}); e.flow == jumpIndirect && m.built(&f) && f.Row.Reg(f.Row.RA).How == dwarfunwind.AtCFA {
			return found
		}
		return inside(m, e)
	})
	return f, ok
}

// within keeps a search from following tail calls.
func within(entry, end uint64) func(*machine, effect) verdict {
	return func(_ *machine, e effect) verdict {
		if e.flow == jump && (e.target < entry || e.target >= end) {
			return abandon
		}
		return goOn
	}
}

// saved returns where the path stored a register's first value, as an offset from the first SP.
func (m *machine) saved(reg uint8) (int64, bool) {
	if reg == frame.NoReg {
		return 0, true // on x86 the call stored the return address
	}
	for _, s := range m.stores[:m.stored] {
		if s.v == original(reg) && s.addr.reg == m.abi.SP {
			return s.addr.add, true
		}
	}
	return 0, false
}

// fromSP returns a register as an offset from the first SP.
func (m *machine) fromSP(reg uint8) (int64, bool) {
	if reg == frame.NoReg {
		return 0, false
	}
	v := m.regs[reg]
	return v.add, v.kind == inReg && v.reg == m.abi.SP && v.add == int64(int32(v.add))
}

func (m *machine) pointerOf(l *fpwalk.Layout) uint8 {
	if l.Alt {
		return m.abi.AltFP
	}
	return m.abi.FP
}

func (m *machine) layout() *fpwalk.Layout {
	layouts := fpwalk.Layouts(m.code.Arch)
	for i := range layouts {
		l := &layouts[i]
		if fp, ok := m.fromSP(m.pointerOf(l)); ok {
			callerFP, ok1 := m.saved(m.pointerOf(l))
			ra, ok2 := m.saved(m.abi.LR)
			if ok1 && ok2 && callerFP == fp+int64(l.CallerFP) && ra == fp+int64(l.Return) {
				return l
			}
		}
	}
	return nil
}

// built describes the frame that the path from the function's entry has made.
func (m *machine) built(f *Frame) bool {
	abi := m.abi
	f.Reached, f.Layout, f.KeepsFP = true, m.layout(), m.regs[abi.FP] == original(abi.FP)
	f.InLR = abi.LR != frame.NoReg && m.regs[abi.LR] == original(abi.LR)
	f.Row.RA = abi.LR
	var cfa int64 // as an offset from the first SP
	if abi.LR == frame.NoReg {
		f.Row.RA, cfa = abi.PC, int64(abi.WordSize)
		f.Row.Set(abi.PC, dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: -int32(cfa)})
	}

	// A frame pointer comes first, since another path may have called alloca.
	bases := []uint8{abi.SP, abi.FP, abi.AltFP}
	if f.Layout != nil {
		bases[0] = m.pointerOf(f.Layout)
	}
	for _, base := range bases {
		if at, ok := m.fromSP(base); ok && f.Row.CFA.How == dwarfunwind.Same {
			f.Row.CFA = dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: base, Offset: int32(cfa - at)}
		}
	}

	sp, spKnown := m.fromSP(abi.SP)
	for todo := (abi.Preserved | 1<<abi.LR) &^ (1 << abi.SP); todo != 0; todo &= todo - 1 {
		reg := uint8(bits.TrailingZeros64(todo))
		if at, ok := m.saved(reg); ok && (!spKnown || at >= sp) {
			f.Row.Set(reg, dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: int32(at - cfa)})
		} else if m.regs[reg] != original(reg) {
			f.Row.Set(reg, dwarfunwind.Loc{How: dwarfunwind.Undefined})
		}
	}
	return f.Row.CFA.How != dwarfunwind.Same && f.Row.Reg(f.Row.RA).How != dwarfunwind.Undefined
}
