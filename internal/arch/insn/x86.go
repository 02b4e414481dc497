package insn

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/perfunwind/perfunwind/frame"
)

// amd64Numbers turns a register's place in the instruction encoding into its DWARF number.
var amd64Numbers = [16]uint8{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// x86Reg returns a general register's DWARF number, or NoReg, and whether arg is all of it.
func (m *machine) x86Reg(arg x86asm.Arg) (reg uint8, whole bool) {
	r, _ := arg.(x86asm.Reg)
	switch {
	case r >= x86asm.RAX && r <= x86asm.R15:
		return amd64Numbers[r-x86asm.RAX], true
	case r >= x86asm.EAX && r <= x86asm.R15L && m.abi.WordSize == 8:
		return amd64Numbers[r-x86asm.EAX], false
	case r >= x86asm.EAX && r <= x86asm.EDI:
		return uint8(r - x86asm.EAX), true
	}
	return frame.NoReg, false
}

func (m *machine) x86Address(mem x86asm.Mem, after uint64) value {
	disp := int64(int32(mem.Disp))
	switch base, whole := m.x86Reg(mem.Base); {
	case mem.Index != 0 || mem.Segment == x86asm.FS || mem.Segment == x86asm.GS:
	case mem.Base == x86asm.RIP:
		return number(int64(after) + disp)
	case mem.Base == 0:
		return number(disp)
	case whole:
		return m.regs[base].plus(disp)
	}
	return value{}
}

func (m *machine) stepX86(code []byte) effect {
	if len(code) >= 4 && bytes.HasPrefix(code, []byte("\xf3\x0f\x1e")) { // endbr, which the decoder lacks
		return effect{size: 4}
	}
	if size := vzeroSize(code); size != 0 {
		return effect{size: size}
	}
	in, err := x86asm.Decode(code[:min(len(code), 15)], 8*m.abi.WordSize)
	if err != nil || in.Op == 0 {
		return effect{flow: dead, size: 1}
	}
	e := effect{size: uint64(in.Len)}
	after, word, sp := m.pc+e.size, int64(m.abi.WordSize), &m.regs[m.abi.SP]
	read := func(arg x86asm.Arg) value {
		switch arg := arg.(type) {
		case x86asm.Imm:
			if word == 4 {
				return number(int64(int32(arg)))
			}
			return number(int64(arg))
		case x86asm.Mem:
			return m.load(m.x86Address(arg, after))
		}
		if reg, whole := m.x86Reg(arg); whole {
			return m.regs[reg]
		}
		return value{}
	}
	write := func(arg x86asm.Arg, v value) {
		if mem, ok := arg.(x86asm.Mem); ok {
			m.store(m.x86Address(mem, after), v)
		} else if reg, whole := m.x86Reg(arg); reg != frame.NoReg {
			if m.regs[reg] = v; !whole && v.kind != constant {
				m.regs[reg] = value{}
			}
		}
	}
	push := func(v value) {
		*sp = sp.plus(-word)
		m.store(*sp, v)
	}
	pop := func() value {
		v := m.load(*sp)
		*sp = sp.plus(word)
		return v
	}
	a, b := in.Args[0], in.Args[1]
	rel, direct := a.(x86asm.Rel)
	if direct {
		e.target = after + uint64(rel)
	}

	switch in.Op {
	case x86asm.PUSH, x86asm.PUSHF, x86asm.PUSHFD, x86asm.PUSHFQ:
		push(read(a))
	case x86asm.POP, x86asm.POPF, x86asm.POPFD, x86asm.POPFQ:
		write(a, pop())
	case x86asm.LEAVE:
		*sp = m.regs[m.abi.FP]
		m.regs[m.abi.FP] = pop()
	case x86asm.MOV:
		write(a, read(b))
	case x86asm.LEA:
		mem, _ := b.(x86asm.Mem)
		v := m.x86Address(mem, after)
		if write(a, v); v.kind == constant {
			e.target = uint64(v.add)
		}
	case x86asm.ADD:
		write(a, sum(read(a), read(b), 1))
	case x86asm.SUB:
		write(a, sum(read(a), read(b), -1))
	case x86asm.XCHG, x86asm.XADD:
		write(a, value{})
		write(b, value{})
	case x86asm.CALL:
		switch reg, isThunk := m.pcThunk(e.target); {
		case !direct:
			e.flow, e.dest = callIndirect, read(a)
		case rel == 0: // clang's way to read the PC on i386
			push(number(int64(after)))
		case isThunk: // GCC's
			m.regs[reg] = number(int64(after))
		default:
			e.flow = call
		}
	case x86asm.JMP:
		if e.flow = jump; !direct {
			e.flow, e.dest = jumpIndirect, read(a)
		}
	case x86asm.RET:
		e.flow, e.dest = ret, pop()
	case x86asm.NOP:
		e.flow = padding
	case x86asm.UD1, x86asm.UD2, x86asm.HLT, x86asm.LRET, x86asm.LJMP, x86asm.ENTER, x86asm.PUSHAD, x86asm.POPAD:
		e.flow = dead
	case x86asm.INT:
		if a == x86asm.Imm(3) {
			e.flow = dead
		}
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.MUL, x86asm.DIV, x86asm.IDIV:
	default:
		if direct {
			e.flow = branch
		} else if _, isReg := a.(x86asm.Reg); isReg {
			write(a, value{})
		}
	}
	return e
}

// vzeroSize recognises vzeroupper and vzeroall. The decoder takes the byte after them, mostly a pop or a return, for an operand.
func vzeroSize(code []byte) uint64 {
	switch {
	case len(code) >= 3 && code[0] == 0xc5 && code[1]&0xfb == 0xf8 && code[2] == 0x77:
		return 3
	case len(code) >= 4 && code[0] == 0xc4 && code[1] == 0xe1 && code[2]&0x7b == 0x78 && code[3] == 0x77:
		return 4
	}
	return 0
}

// pcThunk recognises "mov (%esp), REG; ret", which keeps every other register.
func (m *machine) pcThunk(addr uint64) (reg uint8, ok bool) {
	if m.abi.WordSize != 4 {
		return 0, false
	}
	code := m.code.Read(m.abi.Wrap(addr))
	if len(code) < 4 || code[0] != 0x8b || code[1]&0xc7 != 4 || code[2] != 0x24 || code[3] != 0xc3 {
		return 0, false
	}
	return code[1] >> 3, true
}
