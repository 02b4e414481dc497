package shape

import (
	"bytes"

	"github.com/perfunwind/perfunwind/internal/binary/gotab"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// x86-64 code from Go's compiler, since Go 1.21.
const (
	buildRecord  = "\x55\x48\x89\xe5"     // PUSHQ BP; MOVQ SP, BP
	longestCheck = 64                     // of the room on the stack, which comes before that
	borrowFP     = "\x48\x8d\x6c\x24\xf0" // LEAQ -16(SP), BP, before a call of duffzero or duffcopy
	callSize     = 5
)

// inGoFrame reports whether a place is between the prologue and the epilogue of compiled Go code,
// which leaves the frame pointer alone. That spares stepping through the function for each of its sites.
func inGoFrame(p *place.Place, f *gotab.Func) bool {
	if size, _ := f.SPDelta(p.Addr); size <= 0 || !p.CPU.Go.SavesFP || f.IsAssembly() {
		return false
	}
	code := p.File.From(f.Start)
	passed := code[:min(uint64(len(code)), p.PC-f.Start)]
	push := bytes.Index(passed[:min(len(passed), longestCheck)], []byte(buildRecord))
	if push < 0 || bytes.Contains(passed[max(len(passed)-len(borrowFP)-callSize, 0):], []byte(borrowFP)) {
		return false
	}
	pushed, _ := f.SPDelta(f.Start + uint64(push) + 1)
	return pushed == 8
}
