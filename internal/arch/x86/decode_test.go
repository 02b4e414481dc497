package x86

import (
	"encoding/hex"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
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
		code = append(code, "\x5d\xc3\x90\x90\x90\x90\x90\x90"...)
		program := AMD64.Code(func(uint64) []byte { return code }, nil)
		m := program.Start(0)
		e := m.Step()
		if e.Flow == insn.FlowDead {
			continue
		}
		decoded++
		// objdump joins fwait to the instruction after it.
		if name := strings.Fields(fields[2])[0]; e.Size != size && code[0] != 0x9b && !wrong[name] {
			wrong[name] = true
			t.Errorf("%d bytes for %s", e.Size, line)
		}
	}
	if decoded < 10000 {
		t.Errorf("only %d instructions were decoded", decoded)
	}
}
