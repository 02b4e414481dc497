package ehabi

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

const (
	sp, lr, pc = 13, 14, 15

	finish = 0xb0

	// maxFrame keeps every offset, and the difference of any two, within an int32.
	maxFrame = 1 << 29
)

var (
	errRefused   = errors.New("unwinding is refused")
	errReserved  = errors.New("reserved opcode")
	errTruncated = errors.New("operand is missing")
	errTooLarge  = errors.New("frame is too large")
	errIndirect  = errors.New("stack pointer is moved after being loaded")
)

// Row gives the entry's one row. After an error the row means nothing.
func (e *Entry) Row(row *dwarfunwind.Row) error {
	*row = dwarfunwind.Row{CFA: dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: sp}, RA: lr}
	m := machine{row}
	for c := cursor.New(e.opcodes); c.Len() > 0; {
		op := c.U8()
		if op == finish {
			break
		}
		err := m.run(op, &c)
		if !c.OK() {
			err = errTruncated
		}
		if err != nil {
			return fmt.Errorf("ARM unwind entry for %#x: opcode %#02x: %w", e.Start, op, err)
		}
	}

	if row.Reg(pc).How != dwarfunwind.Same {
		// A call overwrites lr, so a frame that holds both interrupted its
		// caller. That is how glibc describes its signal trampolines.
		row.RA, row.Signal = pc, row.Reg(lr).How != dwarfunwind.Same
	}
	if row.CFA.How == dwarfunwind.IsReg {
		for reg := range uint8(pc + 1) {
			if loc := row.Reg(reg); loc.How == dwarfunwind.AtReg && loc.Reg == row.CFA.Reg {
				row.Set(reg, dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: loc.Offset - row.CFA.Offset})
			}
		}
	}
	return nil
}

// A machine runs opcodes on locations instead of values. The row's CFA is the
// ABI's virtual stack pointer, vsp, and each register popped so far is AtReg.
type machine struct{ row *dwarfunwind.Row }

// run runs one opcode, whose operands are next in c.
func (m machine) run(op uint8, c *cursor.Cursor) error {
	switch {
	case op <= 0x3f:
		return m.move(4*int64(op) + 4)
	case op <= 0x7f:
		return m.move(-4*int64(op&0x3f) - 4)
	case op <= 0x8f: // pop r4-r15 by mask
		mask := uint16(op)<<12 | uint16(c.U8())<<4
		if mask == 0 {
			return errRefused
		}
		return m.pop(mask)
	case op <= 0x9f: // vsp = register
		return m.setFrom(op & 0xf)
	case op <= 0xaf: // pop r4-r[4+n], and perhaps lr
		mask := (uint16(2)<<(op&7) - 1) << 4
		if op&8 != 0 {
			mask |= 1 << lr
		}
		return m.pop(mask)
	case op == 0xb1, op == 0xc7: // pop r0-r3, or wCGR0-wCGR3, by mask
		mask := c.U8()
		if mask == 0 || mask > 0xf {
			return errReserved
		}
		if op == 0xb1 {
			return m.pop(uint16(mask))
		}
		return m.move(4 * int64(bits.OnesCount8(mask)))
	case op == 0xb2:
		return m.move(0x204 + 4*int64(min(c.ULEB(), maxFrame)))
	case op == 0xb3: // pop a range of D registers and FSTMFDX's extra word
		return m.move(doubles(c.U8()&0xf) + 4)
	case op == 0xb4: // pop the return address's authentication code
		return m.move(4)
	case op == 0xb5: // vsp is the modifier of that code
		return nil
	case op&^7 == 0xb8: // pop D8-D[8+n] and FSTMFDX's extra word
		return m.move(doubles(op&7) + 4)
	case op == 0xc6, op == 0xc8, op == 0xc9: // pop a range of wR or D registers
		return m.move(doubles(c.U8() & 0xf))
	case op&^7 == 0xc0, op&^7 == 0xd0: // pop wR10-wR[10+n], or D8-D[8+n]
		return m.move(doubles(op & 7))
	}
	return errReserved
}

// doubles returns the size of the 64-bit registers numbered 0 to last.
func doubles(last uint8) int64 { return 8 * (int64(last) + 1) }

func (m machine) move(distance int64) error {
	vsp := &m.row.CFA
	if vsp.How != dwarfunwind.IsReg {
		return errIndirect
	}
	offset := int64(vsp.Offset) + distance
	if max(offset, -offset) > maxFrame {
		return errTooLarge
	}
	vsp.Offset = int32(offset)
	return nil
}

func (m machine) pop(mask uint16) error {
	var poppedSP dwarfunwind.Loc
	for ; mask != 0; mask &= mask - 1 {
		slot := m.row.CFA
		slot.How = dwarfunwind.AtReg
		if reg := uint8(bits.TrailingZeros16(mask)); reg == sp {
			poppedSP = slot
		} else {
			m.row.Set(reg, slot)
		}
		if err := m.move(4); err != nil {
			return err
		}
	}
	if poppedSP.How == dwarfunwind.AtReg {
		m.row.CFA = poppedSP
	}
	return nil
}

func (m machine) setFrom(reg uint8) error {
	if reg == sp || reg == pc {
		return errReserved
	}
	// A function that realigns its stack saves the old pointer through a
	// register, which is then popped before it is used.
	if m.row.CFA = m.row.Reg(reg); m.row.CFA.How == dwarfunwind.Same {
		m.row.CFA = dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: reg}
	}
	return nil
}
