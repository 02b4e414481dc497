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
	// Size is how far the CFA lies above SP on the path that was taken, or 0 if that is not known.
	Size int32
}

// FromEntry steps from a function's first instruction to pc.
func (c *Code) FromEntry(entry, end, pc uint64) (Frame, bool) {
	var f Frame
	ok := false
	first := c.Start(entry)
	first.callSP = first.Regs[first.ABI.SP].Plus(int64(first.ABI.WordSize)) // the caller's
	search(first, end, func(m *Machine) verdict {
		if !m.isAt(pc) {
			return goOn
		}
		ok = m.built(&f)
		return found
	}, within(entry, end))
	return f, ok
}

// isAt reports whether the machine is about to execute the instruction at pc. Read backwards, a call's
// prefixes cannot be told from the end of the instruction before, so pc may be just past them.
func (m *Machine) isAt(pc uint64) bool {
	const mostPrefixes = 2
	if m.PC == pc || pc-m.PC > mostPrefixes || !m.Code.VariesInLength() {
		return m.PC == pc
	}
	trial := m.Code.borrow(m.PC)
	defer machines.Put(trial)
	e := trial.Step()
	return e.Flow == FlowCallIndirect && pc < m.PC+e.Size
}

// Prologue steps from a function's first instruction until it has built a frame record.
// It reports false for a function that builds none before its first call.
func (c *Code) Prologue(entry, end uint64) (Frame, bool) {
	var f Frame
	inside := within(entry, end)
	ok := search(c.Start(entry), end, func(m *Machine) verdict {
		if m.layout() != nil && m.built(&f) {
			return found
		}
		return goOn
	}, func(m *Machine, e Effect) verdict {
		if e.Flow == FlowCall || e.Flow == FlowCallIndirect {
			return abandon
		}
		return inside(m, e)
	})
	return f, ok
}

// AtSwitch steps from a function's first instruction to a jump through a table,
// made with the return address saved. Regular code moves SP only in prologues and
// epilogues, so that is the frame of the code that only such jumps lead to.
func (c *Code) AtSwitch(entry, end uint64) (Frame, bool) {
	var f Frame
	inside := within(entry, end)
	ok := search(c.Start(entry), end, nil, func(m *Machine, e Effect) verdict {
		f = Frame{}
		if e.Flow == FlowJumpIndirect && m.built(&f) && f.Row.Reg(f.Row.RA).How == dwarfunwind.AtCFA {
			return found
		}
		return inside(m, e)
	})
	return f, ok
}

// within keeps a search from following tail calls.
func within(entry, end uint64) func(*Machine, Effect) verdict {
	return func(_ *Machine, e Effect) verdict {
		if e.Flow == FlowJump && (e.Target < entry || e.Target >= end) {
			return abandon
		}
		return goOn
	}
}

// Saved returns where the path stored a register's first value, as an offset from the first SP.
func (m *Machine) Saved(reg uint8) (int64, bool) {
	if reg == frame.NoReg {
		return m.returnSlot(), true
	}
	return m.slotOf(Original(reg))
}

// returnSlot returns where the return address is on a CPU whose calls push it, as an offset
// from the first SP. V8's calls of native functions move it down, to put arguments above it.
func (m *Machine) returnSlot() int64 {
	ra := Value{Kind: inSlot, reg: m.ABI.SP}
	if m.Load(Original(m.ABI.SP)) == ra {
		return 0
	}
	moved, _ := m.slotOf(ra)
	return moved
}

func (m *Machine) slotOf(v Value) (int64, bool) {
	for _, s := range m.stores[:m.stored] {
		if s.v == v && s.addr.reg == m.ABI.SP {
			return s.addr.Add, true
		}
	}
	return 0, false
}

// FromSP returns a register as an offset from the first SP.
func (m *Machine) FromSP(reg uint8) (int64, bool) {
	if reg == frame.NoReg {
		return 0, false
	}
	v := m.Regs[reg]
	return v.Add, v.Kind == inReg && v.reg == m.ABI.SP && v.Add == int64(int32(v.Add))
}

func (m *Machine) pointerOf(l *fpwalk.Layout) uint8 {
	if l.Alt {
		return m.ABI.AltFP
	}
	return m.ABI.FP
}

func (m *Machine) layout() *fpwalk.Layout {
	layouts := fpwalk.Layouts(m.Code.Arch)
	for i := range layouts {
		l := &layouts[i]
		if fp, ok := m.FromSP(m.pointerOf(l)); ok {
			callerFP, ok1 := m.Saved(m.pointerOf(l))
			ra, ok2 := m.Saved(m.ABI.LR)
			if ok1 && ok2 && callerFP == fp+int64(l.CallerFP) && ra == fp+int64(l.Return) {
				return l
			}
		}
	}
	return nil
}

// built describes the frame that the path from the function's entry has made.
func (m *Machine) built(f *Frame) bool {
	abi := m.ABI
	f.Reached, f.Layout, f.KeepsFP = true, m.layout(), m.Regs[abi.FP] == Original(abi.FP)
	f.InLR = abi.HasLinkRegister() && m.Regs[abi.LR] == Original(abi.LR)
	f.Row.RA = abi.LR
	var cfa int64 // as an offset from the first SP
	if !abi.HasLinkRegister() {
		f.Row.RA, cfa = abi.PC, int64(abi.WordSize)
		f.Row.Set(abi.PC, dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: int32(m.returnSlot() - cfa)})
	}

	// A frame pointer comes first, since another path may have called alloca.
	bases := []uint8{abi.SP, abi.FP, abi.AltFP}
	if f.Layout != nil {
		bases[0] = m.pointerOf(f.Layout)
	}
	for _, base := range bases {
		if at, ok := m.FromSP(base); ok && f.Row.CFA.How == dwarfunwind.Same {
			f.Row.CFA = dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: base, Offset: int32(cfa - at)}
		}
	}

	sp, spKnown := m.FromSP(abi.SP)
	if spKnown {
		f.Size = int32(cfa - sp)
	}
	for todo := (abi.Preserved | 1<<abi.LR) &^ (1 << abi.SP); todo != 0; todo &= todo - 1 {
		reg := uint8(bits.TrailingZeros64(todo))
		if at, ok := m.Saved(reg); ok && (!spKnown || at >= sp) {
			f.Row.Set(reg, dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: int32(at - cfa)})
		} else if m.Regs[reg] != Original(reg) {
			f.Row.Set(reg, dwarfunwind.Loc{How: dwarfunwind.Undefined})
		}
	}
	return f.Row.CFA.How != dwarfunwind.Same && f.Row.Reg(f.Row.RA).How != dwarfunwind.Undefined
}
