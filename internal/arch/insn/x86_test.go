package insn

import (
	"encoding/hex"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// An instruction of the wrong length puts a path out of step, and it can still reach a return.
func TestX86LengthsAgainstObjdump(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("reads an x86-64 libc")
	}
	libc := filepath.Clean(strings.TrimSpace(testenv.Run(t, "gcc", "-print-file-name=libc.so.6")))
	decoded, wrong := 0, map[string]bool{}
	for line := range strings.Lines(testenv.Run(t, "objdump", "-d", "--insn-width=16", libc)) {
		fields := strings.Split(line, "\t")
		if len(fields) != 3 {
			continue
		}
		code, err := hex.DecodeString(strings.ReplaceAll(fields[1], " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		size := uint64(len(code))
		m := (&Code{Arch: frame.AMD64}).start(0)
		e := m.stepX86(append(code, "\x5d\xc3\x90\x90\x90\x90\x90\x90"...))
		if e.flow == dead {
			continue
		}
		decoded++
		// objdump joins fwait to the instruction after it.
		if name := strings.Fields(fields[2])[0]; e.size != size && code[0] != 0x9b && !wrong[name] {
			wrong[name] = true
			t.Errorf("%d bytes for %s", e.size, line)
		}
	}
	if decoded < 10000 {
		t.Errorf("only %d instructions were decoded", decoded)
	}
}
