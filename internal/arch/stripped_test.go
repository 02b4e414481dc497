package arch_test

import (
	"regexp"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// A static glibc is Thumb code with hand-written ARM code among it. objdump goes by the mapping symbols.
func TestGuessModeAgreesWithObjdump(t *testing.T) {
	const triple = "arm-linux-gnueabihf"
	path := testenv.Compile(t, triple+"-gcc", "int main(void) {}", testenv.Temp(t, "static"), "-static")
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	code, oneWord := arch.Of(frame.ARM).Code(f.From, nil), regexp.MustCompile(`^\w{8}`)
	var all, missed [2]int
	for _, in := range disassemble(t, triple, path) {
		mode := uint64(1)
		if oneWord.MatchString(in.bytes) {
			mode = 0
		}
		if all[mode]++; code.GuessMode(in.addr) != in.addr|mode {
			missed[mode]++
		}
	}
	t.Logf("missed %v of %v ARM and Thumb instructions", missed, all)
	if all[0] < 500 || 100*missed[0] > 3*all[0] || 1000*missed[1] > 3*all[1] {
		t.Error("too many were missed")
	}
}
