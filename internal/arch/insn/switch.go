package insn

import "github.com/perfunwind/perfunwind/dwarfunwind"

type dispatchKey uint64

// A dispatch is how a function jumps to its cases.
type dispatch struct {
	row   dwarfunwind.Row // at each of the jumps
	jumps map[uint64]bool
}

// ToSwitch steps from an instruction to a jump through a table, in the function that starts at entry. It is for the
// cases of an interpreter's loop, from which the return is far. Unlike AtSwitch, it allows for pushed arguments.
func (c *Code) ToSwitch(entry uint64, q Query, row *dwarfunwind.Row) bool {
	d := Remember(c, dispatchKey(entry), func() *dispatch { return c.dispatchOf(entry, q.End) })
	first := c.Start(q.PC)
	if d == nil || q.AfterCall && !first.passCall(c.callToJudge(q.PC)) {
		return false
	}
	return search(first, q.End, nil, func(m *Machine, e Effect) verdict {
		if e.Flow == FlowJumpIndirect && d.jumps[m.PC] && m.compose(&d.row, row) {
			return found
		}
		return goOn
	})
}

// dispatchOf tells a function's switches from its tail calls, which come in an empty frame or just after an epilogue.
func (c *Code) dispatchOf(entry, end uint64) *dispatch {
	built, ok := c.AtSwitch(entry, end)
	m := c.Start(entry)
	if cfa := built.Row.CFA; !ok || cfa.Reg == m.ABI.SP && cfa.Offset <= int32(m.ABI.WordSize) {
		return nil
	}
	d := &dispatch{row: built.Row, jumps: map[uint64]bool{}}
	for m.PC < end && m.PC-entry < maxSweep {
		e := m.Step()
		if e.Flow == FlowJumpIndirect && m.Regs[m.ABI.SP] == Original(m.ABI.SP) {
			d.jumps[m.PC] = true
		}
		m.PC += e.Size
		if e.Flow != FlowNext {
			m.reset(c, m.PC)
		}
	}
	return d
}
