package spin

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// An Instruction is a line of objdump's.
type Instruction struct {
	Addr, Next uint64
	Function   string // the label before it
	Text       string
}

// IsCall reports whether an instruction of x86 or arm64 is a call.
func (in Instruction) IsCall() bool {
	op, _, _ := strings.Cut(strings.Join(strings.Fields(in.Text), " "), " ")
	return op == "call" || op == "bl" || op == "blr"
}

var (
	labelLine       = regexp.MustCompile(`^[0-9a-f]+ <(.*)>:`)
	instructionLine = regexp.MustCompile(`^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)`)
)

// Disassemble returns a file's instructions, in order.
func Disassemble(t testing.TB, path string) []Instruction {
	t.Helper()
	var all []Instruction
	var function string
	for line := range strings.Lines(testenv.Run(t, "objdump", "-d", "--insn-width=16", path)) {
		if m := labelLine.FindStringSubmatch(line); m != nil {
			function = m[1]
		}
		if m := instructionLine.FindStringSubmatch(line); m != nil {
			addr, _ := strconv.ParseUint(m[1], 16, 64)
			size := len(strings.ReplaceAll(m[2], " ", "")) / 2
			all = append(all, Instruction{Addr: addr, Next: addr + uint64(size), Function: function, Text: m[3]})
		}
	}
	return all
}
