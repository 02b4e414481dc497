package rules_test

import (
	"flag"
	"regexp"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

var (
	otherBinary = flag.String("binary", "", "judge the frames of this x86 binary instead")
	stride      = flag.Int("stride", 5, "judge one call in this many")
)

// A static glibc has switches, cold parts, calls that never return and assembly. Its tables are the truth for a copy without them.
func TestCodeAgreesWithRemovedTables(t *testing.T) {
	for _, triple := range []string{"x86_64-linux-gnu", "i686-linux-gnu"} {
		path := *otherBinary
		if path == "" {
			path = testenv.Compile(t, triple+"-gcc", "int main(void) {}", testenv.Temp(t, "static"), "-static")
		} else if triple != "x86_64-linux-gnu" {
			continue
		}
		for _, strip := range []string{"--strip-debug", "--strip-all"} {
			t.Run(triple+strip, func(t *testing.T) {
				bare := testenv.Temp(t, "bare")
				testenv.Run(t, triple+"-objcopy", strip, "-R", ".eh_frame", "-R", ".eh_frame_hdr", "-R", ".note.gnu.build-id", path, bare)
				all, right, wrong := judgeFrames(t, spin.Binary(t, path), spin.Binary(t, bare))
				t.Logf("of %d frames, %d are right and %d wrong", all, right, wrong)
				if all < 1000 || 100*right < 95*all || 1000*wrong > all {
					t.Error("want 95% right and at most 0.1% wrong")
				}
			})
		}
	}
}

// judgeFrames looks at calls from their return addresses, and at jumps and returns as if sampled.
func judgeFrames(t *testing.T, whole, bare *object.Binary) (all, right, wrong int) {
	cpu, text := arch.Of(whole.Arch), whole.File.Section(".text")
	seen := 0
	for addr := text.Addr; addr < text.Addr+text.Size; addr++ {
		fde, _, ok := whole.FDE(addr)
		if !ok {
			continue
		}
		for transfer := range whole.Code.Transfers(addr, fde.End) {
			p := place.Place{Binary: bare, CPU: cpu, Kind: place.Exact, Addr: transfer.Addr, PC: transfer.Addr}
			if transfer.Kind == insn.Call {
				p = place.Place{Binary: bare, CPU: cpu, Kind: place.Return, Addr: transfer.Next - 1, PC: transfer.Next}
			}
			var want dwarfunwind.Row
			seen++
			if seen%*stride != 0 || fde.Row(p.Addr, &want) != nil || want.Reg(want.RA).How != dwarfunwind.AtCFA {
				continue
			}
			all++
			switch d := rules.FromCode(&p); {
			case d == nil:
			case sameFrame(&d.Row, &want, cpu.ABI.FP):
				right++
			case p.Kind == place.Exact && isAssembly(whole, p.Addr): // its tables are often wrong
				all--
			default:
				wrong++
				t.Logf("%#x, kind %d: got %s, want %s", transfer.Addr, p.Kind, d.Format(), want.Format(cpu.ABI))
			}
		}
		addr = fde.End - 1
	}
	return all, right, wrong
}

// isAssembly reports whether an address is in one of glibc's string or multiple-precision routines.
func isAssembly(b *object.Binary, addr uint64) bool {
	f, _ := b.Function(addr)
	return assembly.Match(f.Name)
}

var assembly = regexp.MustCompile(`^__(str|mem|mpn_)|^_dl_runtime_`)

// sameFrame passes rows that go by different registers, which cannot be compared, and a frame pointer that is both saved and unchanged.
func sameFrame(got, want *dwarfunwind.Row, fp uint8) bool {
	if got.CFA.How != want.CFA.How || got.CFA.Reg != want.CFA.Reg {
		return true
	}
	g, w := got.Reg(fp), want.Reg(fp)
	return got.CFA == want.CFA && got.Reg(got.RA) == want.Reg(want.RA) && (g == w || g.How != w.How)
}
