package place

import (
	"regexp"
	"sync"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// CodeToProve returns the place's code, to be stepped through where no table bears the result out.
func (p *Place) CodeToProve() *insn.Code {
	if p.CPU.ABI.HasLinkRegister() {
		return &p.Code
	}
	return p.Code.JudgingCalls(layout{p.Binary})
}

// layout implements insn.Layout.
type layout struct{ *object.Binary }

func (l layout) EndsFunction(ra, next uint64) bool {
	if f, _ := l.Function(ra - 1); f.Sized {
		return f.End <= next
	}
	if f, ok := l.Function(next); ok {
		return f.Start == next && !f.Label
	}
	return referencesNear(l.Binary, next)[next] != insn.Unreferenced
}

// noReturn matches what the C library, the C++ runtime and Rust's declare never to return.
var noReturn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(abort|_?exit|_Exit|quick_exit|(pthread|thrd)_exit|v?errx?|_*(sig)?longjmp(_chk)?|__libc_start_main|` +
		`__(assert|assert_perror|stack_chk|chk|fortify)_fail|_Unwind_Resume|__cxa_(throw\w*|rethrow|bad_\w+|call_\w+)|` +
		`_ZSt9terminatev|_ZSt\d+__(throw_|glibcxx_assert_fail)\w+|_ZN4core9panicking.*)(@|$)`)
})

func (l layout) NeverReturns(t insn.Transfer) bool {
	slot := t.Target
	if stub, ok := l.Stub(t.Target); ok {
		slot = stub.Slot
	}
	if slot == 0 {
		return false
	}
	name, _ := l.Import(slot)
	return noReturn().Match(name)
}

// A span is the code that is searched for references.
type span struct{ start, size uint64 }

// referencesNear returns the functions that are referred to in the segment that holds an address. In a large binary
// with tables, the odd function that lacks them, such as those that the linker adds, is not worth reading it all.
func referencesNear(b *object.Binary, addr uint64) map[uint64]insn.Reference {
	const window = 256 << 10
	segment := b.File.Load(addr)
	if segment == nil || b.Code.ISA.References == nil {
		return nil
	}
	s := span{segment.Vaddr, segment.Filesz}
	if s.size > window && tablesResume(b, addr) {
		s = span{addr - (addr-s.start)%window, window}
	}
	return insn.Remember(&b.Code, s, func() map[uint64]insn.Reference {
		code := b.File.From(s.start)
		return b.Code.ISA.References(code[:min(uint64(len(code)), s.size)], s.start)
	})
}

// tablesResume reports whether code with tables lies shortly before or after an address.
func tablesResume(b *object.Binary, addr uint64) bool {
	const step, farthest = 256, 2048
	described := 0
	for at := addr - farthest; at != addr+farthest; at += step {
		if _, _, ok := b.FDE(at); ok {
			described++
		}
	}
	return described > 1 // a program without tables may have one for its entry
}

// StrippedEntry returns the nearest function start before a place that has no symbol, going by what other code
// refers to. The place may be in a later function, so there must also be a way from there to it.
func (p *Place) StrippedEntry() (entry uint64, how insn.Reference) {
	const farthest = 64 << 10
	if _, named := p.Function(p.Addr); named {
		return 0, insn.Unreferenced
	}
	references := referencesNear(p.Binary, p.Addr)
	for back := uint64(0); back < farthest && len(references) > 0; back++ {
		start := p.Addr - back
		if how := references[start]; how != insn.Unreferenced && p.isEntry(&object.Function{Start: start}) {
			return start, how
		}
	}
	return 0, insn.Unreferenced
}
