package dwarfinfo

import (
	"fmt"
	"slices"
)

// findLines finds the source position of each address.
func (q *query) findLines() {
	if !q.unit.load() {
		return
	}
	q.lines, q.positions = &lineTable{unit: q.unit}, make([]position, len(q.addrs))
	if !q.unit.root.has(fieldStmtList) {
		return
	}
	err := q.lines.readHeader()
	if err == nil {
		err = q.lines.run(&lineMerger{addrs: q.addrs, positions: q.positions, missing: len(q.addrs), code: &q.unit.object.data.code})
	}
	if err != nil {
		q.unit.fail(fmt.Errorf("line table: %w", err))
	}
}

// A lineMerger matches sorted addresses to rows as they go by, so that no row is stored.
type lineMerger struct {
	addrs     []uint64
	positions []position
	missing   int
	code      *codeBounds

	started bool // whether the current sequence has had a row
	next    int  // the first address that it has not passed
	spent   int  // against maxRangeEntries, since sequences can overlap
}

// pass takes a row at addr, which ends the code of the previous row. It
// returns the lowest address of a later row that could make a difference.
func (m *lineMerger) pass(addr uint64, previous position) uint64 {
	addr &= m.code.mask
	if !m.started {
		m.started, m.next = true, len(m.addrs)
		if m.code.contains(addr) && m.spent < maxRangeEntries {
			m.next, _ = slices.BinarySearch(m.addrs, addr)
		}
	}
	for ; m.next < len(m.addrs); m.next++ {
		if m.addrs[m.next] >= addr {
			return m.addrs[m.next] + 1
		}
		if m.spent++; !m.positions[m.next].known {
			m.positions[m.next] = previous
			m.missing--
		}
	}
	return ^uint64(0)
}

// run executes the line program until every address has a position.
func (t *lineTable) run(m *lineMerger) error {
	// A table spares each special opcode its division.
	var special [256]struct {
		addr uint16
		line int16
	}
	for op := int(t.opcodeBase); op < len(special); op++ {
		adjusted := uint8(op) - t.opcodeBase
		special[op].addr = uint16(adjusted/t.lineRange) * uint16(t.instructionSize)
		special[op].line = int16(t.lineBase) + int16(adjusted%t.lineRange)
	}
	first := position{file: 1, line: 1, known: true}
	c, at, previous := t.program, first, first
	var addr, wanted uint64
	for c.Len() > 0 {
		op := c.U8()
		if op >= t.opcodeBase {
			addr += uint64(special[op].addr)
			at.line += uint32(special[op].line)
			op = lnsCopy
		}
		switch op {
		case lnsCopy:
			if addr >= wanted {
				if wanted = m.pass(addr, previous); m.missing == 0 {
					return nil
				}
			}
			previous = at
		case lnsAdvancePC:
			addr += c.ULEB() * uint64(t.instructionSize)
		case lnsAdvanceLine:
			at.line += uint32(c.SLEB())
		case lnsSetFile:
			at.file = uint32(c.ULEB())
		case lnsSetColumn:
			c.ULEB()
		case lnsNegateStmt:
		case lnsConstAddPC:
			addr += uint64(special[255].addr)
		case lnsFixedAdvancePC:
			addr += uint64(c.U16())
		case 0: // an extended opcode
			size := c.ULEB()
			operands := c
			if c.Skip(size); size == 0 || !c.OK() {
				continue
			}
			switch operands.U8() {
			case lneEndSequence:
				m.pass(addr, previous)
				m.started, at, addr, wanted = false, first, 0, 0
			case lneSetAddress:
				addr = operands.Uint(int(size - 1))
			case lneDefineFile:
				if t.version < 5 {
					t.readOldFile(&operands)
				}
			}
		default:
			for range t.operandCounts[op-1] {
				c.ULEB()
			}
		}
	}
	return c.Err()
}
