package x86

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// A decoder executes instructions on a machine.
type decoder struct{ *insn.Machine }

func step(m *insn.Machine) insn.Effect { return decoder{m}.execute(m.Code.Read(m.PC)) }

// amd64Numbers turns a register's place in the instruction encoding into its DWARF number.
var amd64Numbers = [16]uint8{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// register returns a general register's DWARF number, or NoReg, and whether arg is all of it.
func (m decoder) register(arg x86asm.Arg) (reg uint8, whole bool) {
	r, _ := arg.(x86asm.Reg)
	switch {
	case r >= x86asm.RAX && r <= x86asm.R15:
		return amd64Numbers[r-x86asm.RAX], true
	case r >= x86asm.EAX && r <= x86asm.R15L && m.ABI.WordSize == 8:
		return amd64Numbers[r-x86asm.EAX], false
	case r >= x86asm.EAX && r <= x86asm.EDI:
		return uint8(r - x86asm.EAX), true
	}
	return frame.NoReg, false
}

func (m decoder) address(mem x86asm.Mem, after uint64) insn.Value {
	disp := int64(int32(mem.Disp))
	switch base, whole := m.register(mem.Base); {
	case mem.Index != 0 || mem.Segment == x86asm.FS || mem.Segment == x86asm.GS:
	case mem.Base == x86asm.RIP:
		return insn.Number(int64(after) + disp)
	case mem.Base == 0:
		return insn.Number(disp)
	case whole:
		return m.Regs[base].Plus(disp)
	}
	return insn.Value{}
}

func (m decoder) execute(code []byte) insn.Effect {
	if len(code) >= 4 && bytes.HasPrefix(code, []byte("\xf3\x0f\x1e")) { // endbr, which the decoder lacks
		return insn.Effect{Size: 4}
	}
	if size := vzeroSize(code); size != 0 {
		return insn.Effect{Size: size}
	}
	in, err := x86asm.Decode(withoutADX(code[:min(len(code), 15)]), 8*m.ABI.WordSize)
	if (err != nil || in.Op == 0) && len(code) > 1 && isFiller(code[0]) {
		return insn.Effect{Size: 1}
	}
	if err != nil || in.Op == 0 {
		return insn.Effect{Flow: insn.FlowDead, Size: 1}
	}
	e := insn.Effect{Size: uint64(in.Len)}
	after, word, sp := m.PC+e.Size, int64(m.ABI.WordSize), &m.Regs[m.ABI.SP]
	read := func(arg x86asm.Arg) insn.Value {
		switch arg := arg.(type) {
		case x86asm.Imm:
			if word == 4 {
				return insn.Number(int64(int32(arg)))
			}
			return insn.Number(int64(arg))
		case x86asm.Mem:
			return m.Load(m.address(arg, after))
		}
		if reg, whole := m.register(arg); whole {
			return m.Regs[reg]
		}
		return insn.Value{}
	}
	write := func(arg x86asm.Arg, v insn.Value) {
		if mem, ok := arg.(x86asm.Mem); ok {
			m.Store(m.address(mem, after), v)
		} else if reg, whole := m.register(arg); reg != frame.NoReg {
			if !whole && v.Kind != insn.Constant {
				v = insn.Value{}
			}
			m.Regs[reg] = v
		}
	}
	push := func(v insn.Value) {
		*sp = sp.Plus(-word)
		m.Store(*sp, v)
	}
	pop := func() insn.Value {
		v := m.Load(*sp)
		*sp = sp.Plus(word)
		return v
	}
	a, b := in.Args[0], in.Args[1]
	rel, direct := a.(x86asm.Rel)
	if direct {
		e.Target = after + uint64(rel)
	}

	switch in.Op {
	case x86asm.PUSH, x86asm.PUSHF, x86asm.PUSHFD, x86asm.PUSHFQ:
		push(read(a))
	case x86asm.POP, x86asm.POPF, x86asm.POPFD, x86asm.POPFQ:
		write(a, pop())
	case x86asm.LEAVE:
		*sp = m.Regs[m.ABI.FP]
		m.Regs[m.ABI.FP] = pop()
	case x86asm.MOV:
		write(a, read(b))
	case x86asm.LEA:
		mem, _ := b.(x86asm.Mem)
		v := m.address(mem, after)
		if reg, _ := m.register(a); word == 4 && reg != frame.NoReg && mem.Base == a && mem.Index == 0 && mem.Disp == 0 {
			e.Flow = insn.FlowPadding // as the GNU assembler pads
		}
		write(a, v)
		if v.Kind == insn.Constant {
			e.Target = uint64(v.Add)
		}
	case x86asm.ADD:
		write(a, insn.Sum(read(a), read(b), 1))
	case x86asm.SUB:
		write(a, insn.Sum(read(a), read(b), -1))
	case x86asm.XCHG, x86asm.XADD:
		write(a, insn.Value{})
		write(b, insn.Value{})
	case x86asm.CALL:
		switch reg, isThunk := m.pcThunk(e.Target); {
		case !direct:
			e.Flow, e.Dest = insn.FlowCallIndirect, read(a)
		case rel == 0: // clang's way to read the PC on i386
			push(insn.Number(int64(after)))
		case isThunk: // GCC's
			m.Regs[reg] = insn.Number(int64(after))
		default:
			e.Flow = insn.FlowCall
		}
		e.Thunk = word == 4 && e.Flow == insn.FlowNext && e.Size == 5
	case x86asm.JMP:
		e.Flow = insn.FlowJump
		if !direct {
			e.Flow, e.Dest = insn.FlowJumpIndirect, read(a)
		}
	case x86asm.RET:
		e.Flow, e.Dest = insn.FlowReturn, pop()
		e.Pops = read(a).Add
	case x86asm.NOP:
		e.Flow = insn.FlowPadding
	case x86asm.UD1, x86asm.UD2, x86asm.HLT, x86asm.LRET, x86asm.LJMP, x86asm.ENTER, x86asm.PUSHAD, x86asm.POPAD:
		e.Flow = insn.FlowDead
	case x86asm.INT:
		if a == x86asm.Imm(3) {
			e.Flow = insn.FlowDead
		}
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.MUL, x86asm.DIV, x86asm.IDIV:
	default:
		if direct {
			e.Flow = insn.FlowBranch
		} else if _, isReg := a.(x86asm.Reg); isReg {
			write(a, insn.Value{})
		}
	}
	return e
}

// isFiller reports whether a prefix is one that assembly pads with, in places where the decoder refuses it.
func isFiller(prefix byte) bool { return prefix == 0x2e || prefix == 0x3e || prefix == 0x67 }

// withoutADX turns adcx and adox, which the decoder lacks, into crc32, which has the same operands.
func withoutADX(code []byte) []byte {
	if len(code) < 5 || code[0] != 0x66 && code[0] != 0xf3 {
		return code
	}
	opcode := 1
	if code[1]&0xf0 == 0x40 { // REX
		opcode = 2
	}
	if !bytes.HasPrefix(code[opcode:], []byte("\x0f\x38\xf6")) {
		return code
	}
	code = bytes.Clone(code)
	code[0] = 0xf2
	code[opcode+2] = 0xf1
	return code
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
func (m decoder) pcThunk(addr uint64) (reg uint8, ok bool) {
	if m.ABI.WordSize != 4 {
		return 0, false
	}
	code := m.Code.Read(m.ABI.Wrap(addr))
	if len(code) < 4 || code[0] != 0x8b || code[1]&0xc7 != 4 || code[2] != 0x24 || code[3] != 0xc3 {
		return 0, false
	}
	return code[1] >> 3, true
}

// length returns the size of the instruction that starts code, unless the decoder may misread it.
func length(code []byte, wordSize int) (size uint64, ok bool) {
	const lock = 0xf0
	code = code[:min(len(code), 15)]
	if bytes.HasPrefix(code, []byte("\xf3\x0f\x1e")) { // endbr
		return 4, true
	}
	if code[0] == lock { // glibc jumps past it while there is one thread
		return 1, true
	}
	in, err := x86asm.Decode(code, 8*wordSize)
	isVector := code[0] == 0xc4 || code[0] == 0xc5 || code[0] == 0x62
	return uint64(in.Len), err == nil && in.Op != 0 && !isVector
}
