package insn

// Avoids reports whether a call of entry surely returns without coming to pc, other
// than by further calls. It follows jumps and needs no symbols. A jump through a pointer,
// or code that it cannot read, could lead anywhere. For code in another binary, pc is 0.
func (c *Code) Avoids(entry, pc uint64) bool {
	returns := false
	seen := map[uint64]bool{}
	m := c.borrow(entry)
	defer machines.Put(m)
	for todo := []uint64{entry}; len(todo) > 0; {
		m.PC = todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if seen[m.PC] {
			continue
		}
		if m.isAt(pc&^m.ABI.ModeBit|m.PC&m.ABI.ModeBit) || len(seen) == maxSteps {
			return false
		}
		seen[m.PC] = true
		e := m.Step()
		conditional := e.Flow == FlowFork
		if conditional {
			m.Assumed = e.Cond
			e = m.Step()
		}
		m.Assumed = Always
		switch e.Flow {
		case FlowJumpIndirect, FlowDead:
			return false
		case FlowReturn:
			returns = true
		case FlowJump, FlowBranch:
			todo = append(todo, e.Target)
		}
		if conditional || e.Flow != FlowReturn && e.Flow != FlowJump {
			todo = append(todo, m.PC+e.Size)
		}
	}
	return returns // a retpoline seems to loop for ever
}
