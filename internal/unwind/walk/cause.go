package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// Cause is why a frame breaks a frame-pointer chain.
type Cause uint8

// The causes.
const (
	UnknownCause Cause = iota
	NoFramePointers
	FramelessLeaf
	PrologueOrEpilogue
	SignalFrame
	NumCauses
)

// String describes the cause.
func (c Cause) String() string {
	return [NumCauses]string{
		"no code to tell by", "built without frame pointers", "frameless leaf", "prologue or epilogue", "signal frame",
	}[c]
}

// Cause says why a site has no frame record, given that it has none.
func (s *Sites) Cause(id uint32) Cause {
	if s.entryOf(id).Rule.Signal() {
		return SignalFrame
	}
	cause := UnknownCause
	s.inspect(id, func(p *place) {
		if p.kind == Return {
			cause = NoFramePointers
			return
		}
		// For an innermost frame the answer is its function's, and slow to find.
		fde, _, described := p.FDE(p.addr)
		f, ok := function{p.Binary, fde.Start | p.thumb(), fde.End}, described
		if !described {
			f, ok = p.function()
		}
		if known, done := s.causes.Load(f); done {
			cause = known.(Cause)
		} else if ok {
			cause = innermostCause(f, &fde, described)
			s.causes.Store(f, cause)
		}
	})
	return cause
}

func innermostCause(f function, fde *dwarfunwind.FDE, described bool) Cause {
	code, arch := &f.binary.Code, f.binary.Arch
	if described && f.binary.Go == nil && (arch == frame.AMD64 || arch == frame.I386) {
		if mayBuildRecord(f.binary, fde) {
			return PrologueOrEpilogue
		}
	} else if _, builds := code.Prologue(f.start, f.end); builds {
		return PrologueOrEpilogue
	}
	for t := range code.Transfers(f.start, f.end) {
		if t.Kind == insn.Call {
			return NoFramePointers
		}
	}
	return FramelessLeaf
}
