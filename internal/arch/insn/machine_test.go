package insn

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// toy has arm64's registers and instructions of one letter: push LR, call, pop LR, return, and branch over the next.
func toy(program string) *Code {
	step := func(m *Machine) Effect {
		e := Effect{Size: 1}
		sp, lr := &m.Regs[m.ABI.SP], &m.Regs[m.ABI.LR]
		switch (program + "!")[min(m.PC, uint64(len(program)))] {
		case '<':
			*sp = sp.Plus(-16)
			m.Store(*sp, *lr)
		case '>':
			*lr = m.Load(*sp)
			*sp = sp.Plus(16)
		case 'c':
			e.Flow = FlowCallIndirect
		case 'b':
			e.Flow, e.Target = FlowBranch, m.PC+2
		case 'r':
			e.Flow, e.Dest = FlowReturn, *lr
		default:
			e.Flow = FlowDead
		}
		return e
	}
	return &Code{Arch: frame.ARM64, ISA: &ISA{Step: step}}
}

func TestBothDirectionsProveTheFrame(t *testing.T) {
	const program, empty, built = "<b!c>r", "cfa=sp+0 x30=same", "cfa=sp+16 x30=[cfa-16]"
	code, abi := toy(program), frame.ARM64.ABI()
	for pc, want := range map[uint64]string{0: empty, 1: built, 3: built, 4: built, 5: empty} {
		var row dwarfunwind.Row
		if ok := code.Forward(Query{PC: pc}, &row); !ok || row.Format(abi) != want {
			t.Errorf("Forward from %d: got %s, %v; want %s", pc, row.Format(abi), ok, want)
		}
		if f, ok := code.FromEntry(0, uint64(len(program)), pc); !ok || f.Row.Format(abi) != want {
			t.Errorf("FromEntry to %d: got %s, %v; want %s", pc, f.Row.Format(abi), ok, want)
		}
	}
}

func TestACallLosesAnUnsavedReturnAddress(t *testing.T) {
	var row dwarfunwind.Row
	if toy("cr").Forward(Query{}, &row) {
		t.Errorf("proved %s", row.Format(frame.ARM64.ABI()))
	}
}
