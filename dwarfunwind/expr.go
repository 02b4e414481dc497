package dwarfunwind

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// The DW_OP opcodes that call frame information may use.
const (
	opAddr       = 0x03
	opDeref      = 0x06
	opConst1u    = 0x08 // then 1s, 2u, 2s, 4u, 4s, 8u
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRot        = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBra        = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opReg0       = 0x50
	opBreg0      = 0x70
	opRegx       = 0x90
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
)

// Limits on an expression. The longest in real libraries take a few dozen steps.
const (
	maxExprSteps = 1000
	maxExprStack = 64
)

// An evaluator computes a Row's rules for one frame.
type evaluator struct {
	abi     *frame.ABI
	regs    *frame.Regs
	stack   *frame.Stack
	section []byte
}

// address returns what loc points at or is, before any load. The CFA's own rule has a nil cfa.
func (m *evaluator) address(loc Loc, cfa *uint64) (uint64, frame.End) {
	switch {
	case loc.How == AtReg || loc.How == IsReg:
		if base, ok := m.regs.Get(loc.Reg); ok {
			return m.abi.Wrap(base + uint64(loc.Offset)), frame.Continue
		}
	case loc.How == AtExpr || loc.How == IsExpr:
		c := cursor.At(m.section, uint64(loc.Offset))
		return m.evaluate(c.Bytes(c.ULEB()), cfa)
	case cfa != nil && (loc.How == AtCFA || loc.How == IsCFA):
		return m.abi.Wrap(*cfa + uint64(loc.Offset)), frame.Continue
	}
	return 0, frame.NoUnwindInfo
}

func (m *evaluator) load(addr uint64, size int) (uint64, frame.End) {
	c := cursor.At(m.stack.Data, addr-m.stack.Base)
	if v := c.Uint(size); c.OK() {
		return v, frame.Continue
	}
	return 0, m.stack.Miss(addr)
}

// operands is an expression's stack. Misuse sets bad and yields zeros.
type operands struct {
	values [maxExprStack]uint64
	n      int
	bad    bool
}

func (s *operands) push(v uint64) {
	if s.bad = s.bad || s.n == maxExprStack; !s.bad {
		s.values[s.n] = v
		s.n++
	}
}

func (s *operands) pick(depth int) uint64 {
	if s.bad = s.bad || depth >= s.n; s.bad {
		return 0
	}
	return s.values[s.n-1-depth]
}

func (s *operands) pop() uint64 {
	v := s.pick(0)
	s.n = max(s.n-1, 0)
	return v
}

func (m *evaluator) evaluate(expr []byte, cfa *uint64) (uint64, frame.End) {
	var s operands
	if cfa != nil {
		s.push(*cfa)
	}
	push := func(v uint64) { s.push(m.abi.Wrap(v)) }
	register := func(reg uint64, offset int64) {
		v, ok := m.regs.Get(uint8(min(reg, frame.NoReg)))
		s.bad = s.bad || !ok
		push(v + uint64(offset))
	}
	c := cursor.New(expr)
	for steps := 0; c.Len() > 0 && !s.bad; steps++ {
		switch op := c.U8(); {
		case steps == maxExprSteps, op == opAddr: // the latter would need the load bias, and more than the stack
			s.bad = true
		case op == opNop:
		case op >= opLit0 && op < opReg0:
			push(uint64(op - opLit0))
		case op >= opConst1u && op <= opConst8s && op&1 == 0:
			push(c.Uint(1 << ((op - opConst1u) / 2)))
		case op >= opConst1u && op <= opConst8s:
			push(uint64(c.Int(1 << ((op - opConst1u) / 2))))
		case op == opConstu:
			push(c.ULEB())
		case op == opConsts:
			push(uint64(c.SLEB()))
		case op >= opReg0 && op < opBreg0:
			register(uint64(op-opReg0), 0)
		case op >= opBreg0 && op < opRegx:
			register(uint64(op-opBreg0), c.SLEB())
		case op == opRegx:
			register(c.ULEB(), 0)
		case op == opBregx:
			register(c.ULEB(), c.SLEB())
		case op == opDeref || op == opDerefSize:
			size := m.abi.WordSize
			if op == opDerefSize {
				size = int(c.U8())
				s.bad = size == 0 || size > m.abi.WordSize
			}
			v, end := m.load(s.pop(), size)
			if end != frame.Continue && !s.bad {
				return 0, end
			}
			push(v)
		case op == opDup:
			push(s.pick(0))
		case op == opOver:
			push(s.pick(1))
		case op == opPick:
			push(s.pick(int(c.U8())))
		case op == opDrop:
			s.pop()
		case op == opSwap:
			top, second := s.pop(), s.pop()
			push(top)
			push(second)
		case op == opRot:
			top, second, third := s.pop(), s.pop(), s.pop()
			push(top)
			push(third)
			push(second)
		case op == opAbs:
			v := m.signed(s.pop())
			push(uint64(max(v, -v)))
		case op == opNeg:
			push(-s.pop())
		case op == opNot:
			push(^s.pop())
		case op == opPlusUconst:
			push(s.pop() + c.ULEB())
		case op == opSkip || op == opBra:
			if distance := c.Int(2); op == opSkip || s.pop() != 0 {
				c.Seek(uint64(int64(c.Pos()) + distance))
			}
		default:
			b, a := s.pop(), s.pop()
			v, ok := m.binary(op, a, b)
			s.bad = s.bad || !ok
			push(v)
		}
	}
	if v := s.pop(); !s.bad && c.OK() {
		return v, frame.Continue
	}
	return 0, frame.NoUnwindInfo
}

func (m *evaluator) signed(v uint64) int64 {
	if m.abi.WordSize == 4 {
		return int64(int32(v))
	}
	return int64(v)
}

func (m *evaluator) binary(op uint8, a, b uint64) (uint64, bool) {
	x, y := m.signed(a), m.signed(b)
	switch op {
	case opAnd:
		return a & b, true
	case opOr:
		return a | b, true
	case opXor:
		return a ^ b, true
	case opPlus:
		return a + b, true
	case opMinus:
		return a - b, true
	case opMul:
		return a * b, true
	case opShl:
		return a << b, true
	case opShr:
		return a >> b, true
	case opShra:
		return uint64(x >> b), true
	case opDiv:
		if b != 0 {
			return uint64(x / y), true
		}
	case opMod:
		if b != 0 {
			return a % b, true
		}
	case opEq, opGe, opGt, opLe, opLt, opNe:
		if [...]bool{x == y, x >= y, x > y, x <= y, x < y, x != y}[op-opEq] {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
