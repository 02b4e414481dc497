package reach

import (
	"os"
	"runtime"
	"testing"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// The Go functions that are not read for tail calls must have none, in the test's own binary.
func TestGoFunctionsWithoutTailCalls(t *testing.T) {
	path, err := os.Executable()
	if err != nil || runtime.GOOS != "linux" {
		t.Skip("needs its own binary, for Linux")
	}
	b, graph := spin.Binary(t, path), new(Graph)
	text, spared := b.File.Section(".text"), 0
	for addr := text.Addr; addr < text.Addr+text.Size; addr += 32 {
		f, ok := place.RangeAt(b, addr)
		if !ok || f.Start != addr || !makesNoTailCalls(f) {
			continue
		}
		spared++
		for _, transfer := range graph.Transfers(f) {
			if transfer.Kind == insn.Jump && !transfer.Indirect {
				t.Errorf("%#x jumps out of its function", transfer.Addr)
			}
		}
	}
	if spared < 500 {
		t.Errorf("only %d functions are spared", spared)
	}
}
