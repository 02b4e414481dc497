package insn

// Avoids reports whether a call of entry surely returns without coming to pc, other
// than by further calls. It follows jumps and needs no symbols. A jump through a pointer,
// or code that it cannot read, could lead anywhere. For code in another binary, pc is 0.
func (c *Code) Avoids(entry, pc uint64) bool {
	returns := false
	seen := map[uint64]bool{}
	m := c.start(entry)
	for todo := []uint64{entry}; len(todo) > 0; {
		m.pc = todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if seen[m.pc] {
			continue
		}
		if m.pc&^m.thumbBit() == pc&^m.thumbBit() || len(seen) == maxSteps {
			return false
		}
		seen[m.pc] = true
		e := m.step()
		conditional := e.flow == fork
		if conditional {
			m.assumed = e.cond
			e = m.step()
		}
		m.assumed = always
		switch e.flow {
		case jumpIndirect, dead:
			return false
		case ret:
			returns = true
		case jump, branch:
			todo = append(todo, e.target)
		}
		if conditional || e.flow != ret && e.flow != jump {
			todo = append(todo, m.pc+e.size)
		}
	}
	return returns // a retpoline seems to loop for ever
}
