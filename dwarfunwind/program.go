package dwarfunwind

import (
	"fmt"
	"iter"
	"math"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// The DW_CFA opcodes. The first three keep an operand in their low six bits.
const (
	cfaAdvanceLoc = 0x40 // delta
	cfaOffset     = 0x80 // register; ULEB offset
	cfaRestore    = 0xc0 // register

	cfaNop                   = 0x00
	cfaSetLoc                = 0x01 // address
	cfaAdvanceLoc1           = 0x02
	cfaAdvanceLoc2           = 0x03
	cfaAdvanceLoc4           = 0x04
	cfaOffsetExtended        = 0x05 // register, ULEB offset
	cfaRestoreExtended       = 0x06 // register
	cfaUndefined             = 0x07 // register
	cfaSameValue             = 0x08 // register
	cfaRegister              = 0x09 // register, register
	cfaRememberState         = 0x0a
	cfaRestoreState          = 0x0b
	cfaDefCFA                = 0x0c // register, ULEB bytes
	cfaDefCFARegister        = 0x0d // register
	cfaDefCFAOffset          = 0x0e // ULEB bytes
	cfaDefCFAExpression      = 0x0f // block
	cfaExpression            = 0x10 // register, block
	cfaOffsetExtendedSF      = 0x11 // register, SLEB offset
	cfaDefCFASF              = 0x12 // register, SLEB offset
	cfaDefCFAOffsetSF        = 0x13 // SLEB offset
	cfaValOffset             = 0x14 // register, ULEB offset
	cfaValOffsetSF           = 0x15 // register, SLEB offset
	cfaValExpression         = 0x16 // register, block
	cfaMIPSAdvanceLoc8       = 0x1d
	cfaSetRAState            = 0x2b // ULEB state, SLEB offset
	cfaNegateRAStateWithPC   = 0x2c
	cfaNegateRAState         = 0x2d
	cfaGNUArgsSize           = 0x2e // ULEB bytes
	cfaGNUNegativeOffsetExtd = 0x2f // register, ULEB offset
)

// maxRemembered bounds DW_CFA_remember_state. Compilers nest it once.
const maxRemembered = 64

// Row evaluates the entry up to addr, which it must cover.
func (f *FDE) Row(addr uint64, row *Row) error {
	var m interpreter
	m.start(f)
	m.runPast(addr)
	*row = m.now.Row
	return m.err()
}

// Rows yields each row with the address from which it applies, as far as the entry is sound.
func (f *FDE) Rows() iter.Seq2[uint64, *Row] {
	return func(yield func(uint64, *Row) bool) {
		var m interpreter
		m.start(f)
		for more := true; more; {
			from := m.loc
			m.runPast(from)
			more = m.err() == nil && yield(from, &m.now.Row) && m.loc > from && m.loc < f.End
		}
	}
}

type state struct {
	Row
	// The last CFA register and offset, which outlive an expression that replaces them.
	cfaReg    uint8
	cfaOffset int32
	replaced  bool // the CFA is such an expression now
}

type interpreter struct {
	fde        FDE
	c          cursor.Cursor
	loc        uint64
	now        state
	initial    [frame.NumRegs]Loc
	remembered int
	first      state // the first remembered state, which saves allocating for it
	deeper     []state
}

func (m *interpreter) start(f *FDE) {
	m.fde, m.c = *f, f.cie.program
	m.now.RA, m.now.Signal, m.now.section = f.cie.ra, f.cie.signal, f.table.binary.Frames.Data
	m.runPast(math.MaxUint64)
	m.initial, m.loc = m.now.regs, f.Start
	if m.c.OK() {
		m.c = f.program
	}
}

func (m *interpreter) err() error {
	if err := m.c.Err(); err != nil {
		return fmt.Errorf("call frame information: %w", err)
	}
	if m.now.CFA.How == Same {
		return fmt.Errorf("call frame information for %#x defines no CFA", m.fde.Start)
	}
	return nil
}

// runPast executes instructions until the location is past addr.
func (m *interpreter) runPast(addr uint64) {
	c, now, cie := &m.c, &m.now, &m.fde.cie
	for c.Len() > 0 && m.loc <= addr {
		op := c.U8()
		switch op &^ 0x3f {
		case cfaAdvanceLoc:
			m.loc += uint64(op&0x3f) * cie.codeAlign
			continue
		case cfaOffset:
			now.Set(op&0x3f, m.scaled(AtCFA, int64(c.ULEB())))
			continue
		case cfaRestore:
			m.restore(op & 0x3f)
			continue
		}
		switch op {
		case cfaNop:
		case cfaSetLoc:
			t := m.fde.table
			if m.loc = t.pointer(c, cie.encoding, t.binary.Frames.Addr, cie.addressSize); cie.encoding&pointerBase == pointerFuncRel {
				m.loc += m.fde.Start
			}
		case cfaAdvanceLoc1, cfaAdvanceLoc2, cfaAdvanceLoc4:
			m.loc += c.Uint(1<<(op-cfaAdvanceLoc1)) * cie.codeAlign
		case cfaMIPSAdvanceLoc8:
			m.loc += c.U64() * cie.codeAlign

		case cfaOffsetExtended:
			now.Set(m.reg(), m.scaled(AtCFA, int64(c.ULEB())))
		case cfaOffsetExtendedSF:
			now.Set(m.reg(), m.scaled(AtCFA, c.SLEB()))
		case cfaGNUNegativeOffsetExtd:
			now.Set(m.reg(), m.scaled(AtCFA, -int64(c.ULEB())))
		case cfaValOffset:
			now.Set(m.reg(), m.scaled(IsCFA, int64(c.ULEB())))
		case cfaValOffsetSF:
			now.Set(m.reg(), m.scaled(IsCFA, c.SLEB()))
		case cfaRestoreExtended:
			m.restore(m.reg())
		case cfaUndefined:
			now.Set(m.reg(), Loc{How: Undefined})
		case cfaSameValue:
			now.Set(m.reg(), Loc{})
		case cfaRegister:
			now.Set(m.reg(), Loc{How: IsReg, Reg: m.reg()})
		case cfaExpression:
			now.Set(m.reg(), m.expression(AtExpr))
		case cfaValExpression:
			now.Set(m.reg(), m.expression(IsExpr))

		case cfaRememberState:
			m.remember()
		case cfaRestoreState:
			m.recall()

		case cfaDefCFA:
			m.defineCFA(m.reg(), m.narrow(int64(c.ULEB())))
		case cfaDefCFASF:
			m.defineCFA(m.reg(), m.narrow(c.SLEB()*cie.dataAlign))
		case cfaDefCFARegister:
			m.defineCFA(m.reg(), now.cfaOffset)
		case cfaDefCFAOffset:
			m.offsetCFA(m.narrow(int64(c.ULEB())))
		case cfaDefCFAOffsetSF:
			m.offsetCFA(m.narrow(c.SLEB() * cie.dataAlign))
		case cfaDefCFAExpression:
			now.CFA, now.replaced = m.expression(IsExpr), true

		// Whether the return address is signed does not matter: stripping an unsigned one is harmless.
		case cfaNegateRAState, cfaNegateRAStateWithPC:
		case cfaSetRAState:
			c.ULEB()
			c.SLEB()
		case cfaGNUArgsSize:
			c.ULEB()
		default:
			c.Fail()
		}
	}
}

func (m *interpreter) reg() uint8 { return uint8(min(m.c.ULEB(), frame.NoReg)) }

func (m *interpreter) narrow(offset int64) int32 {
	if m.fde.table.abi.WordSize == 8 && offset != int64(int32(offset)) {
		m.c.Fail()
	}
	return int32(offset)
}

func (m *interpreter) scaled(how How, factor int64) Loc {
	return Loc{How: how, Offset: m.narrow(factor * m.fde.cie.dataAlign)}
}

func (m *interpreter) defineCFA(reg uint8, offset int32) {
	m.now.cfaReg, m.now.cfaOffset, m.now.replaced = reg, offset, false
	m.now.CFA = Loc{How: IsReg, Reg: reg, Offset: offset}
}

// offsetCFA leaves an expression in force, as libgcc does: assemblers emit a new
// offset for every push and pop, whatever the CFA is at the time.
func (m *interpreter) offsetCFA(offset int32) {
	if m.now.cfaOffset = offset; !m.now.replaced {
		m.now.CFA.Offset = offset
	}
}

func (m *interpreter) restore(reg uint8) {
	if reg < frame.NumRegs {
		m.now.Set(reg, m.initial[reg])
	}
}

func (m *interpreter) remember() {
	switch m.remembered++; {
	case m.remembered == 1:
		m.first = m.now
	case m.remembered > maxRemembered:
		m.c.Fail()
	default:
		m.deeper = append(m.deeper, m.now)
	}
}

func (m *interpreter) recall() {
	switch m.remembered--; {
	case m.remembered == 0:
		m.now = m.first
	case m.remembered < 0:
		m.c.Fail()
	default:
		m.now, m.deeper = m.deeper[m.remembered-1], m.deeper[:m.remembered-1]
	}
}

// expression reads a block. One that is only a register and an offset, as in
// signal frames and realigned ones, becomes the plain rule that it equals.
func (m *interpreter) expression(how How) Loc {
	loc := Loc{How: how, Offset: m.narrow(int64(m.c.Pos()))}
	c := cursor.New(m.c.Bytes(m.c.ULEB()))
	reg, offset := c.U8()-opBreg0, c.SLEB()
	if !c.OK() || reg > 31 || offset != int64(int32(offset)) {
		return loc
	}
	switch rest := c.Rest(); {
	case len(rest) == 0 && how == IsExpr:
		return Loc{IsReg, reg, int32(offset)}
	case len(rest) == 0, len(rest) == 1 && rest[0] == opDeref && how == IsExpr:
		return Loc{AtReg, reg, int32(offset)}
	}
	return loc
}
