package shape

import (
	"os"
	"runtime"
	"testing"

	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// The short way must agree with stepping through the instructions, in the test's own binary.
func TestGoFramesAgreeWithCode(t *testing.T) {
	path, err := os.Executable()
	if err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("needs its own binary, for x86-64 Linux")
	}
	b := spin.Binary(t, path)
	text, compared := b.File.Section(".text"), 0
	for addr := text.Addr; addr < text.Addr+text.Size; addr += 4096 {
		f, ok := b.Go.Find(addr)
		if !ok || f.End-f.Start > 512 {
			continue
		}
		for m := b.Code.Start(f.Start); m.PC < f.End; m.PC += m.Step().Size {
			p := place.Place{Binary: b, CPU: arch.Of(b.Arch), Kind: place.Exact, Addr: m.PC, PC: m.PC}
			built, reached := builtFrame(&p)
			if !reached || !inGoFrame(&p, &f) {
				continue
			}
			compared++
			if built.Layout == nil {
				t.Errorf("%s+%#x has no frame record", f.Name, m.PC-f.Start)
			}
		}
	}
	if compared < 2000 {
		t.Errorf("only %d places were compared", compared)
	}
}
