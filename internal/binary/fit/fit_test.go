package fit_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

const fixtures = "../../../testdata/root/mnt/fixtures/"

// witnesses returns what samples of a program can show, by objdump: each instruction, and each return address.
func witnesses(t *testing.T, path string) (sampled, returned []fit.Witness) {
	if runtime.GOARCH != "amd64" {
		t.Skip("needs an objdump for x86")
	}
	bias := spin.Bias(t, path)
	for _, in := range spin.Disassemble(t, path) {
		sampled = append(sampled, fit.Witness{Offset: in.Addr - bias, Kind: fit.Sampled})
		if in.IsCall() {
			returned = append(returned, fit.Witness{Offset: in.Next - bias, Kind: fit.Returned})
		}
	}
	return sampled, returned
}

func TestEveryByteAgainstObjdump(t *testing.T) {
	for _, path := range []string{fixtures + "x86_64/demo", fixtures + "x86_64/calls", fixtures + "i386/calls"} {
		b := spin.Binary(t, path)
		sampled, returned := witnesses(t, path)
		checked := 0
		for offset := sampled[0].Offset; offset < sampled[len(sampled)-1].Offset; offset++ {
			w := fit.Witness{Offset: offset, Kind: fit.Sampled}
			score := fit.Check(b, []fit.Witness{w}, true)
			checked += score.Checked()
			if starts := slices.Contains(sampled, w); score.Checked() == 1 && starts != (score.Failed() == 0) {
				t.Errorf("%s+%#x: %d failed, but that an instruction starts there is %t", path, offset, score.Failed(), starts)
			}
		}
		if checked < 2*len(sampled) {
			t.Errorf("%s: only %d bytes of %d instructions were checked", path, checked, len(sampled))
		}
		if score := fit.Check(b, returned, true); len(returned) == 0 || score.Checked() != len(returned) || score.Failed() != 0 {
			t.Errorf("%s: of %d return addresses, %d were checked and %d failed", path, len(returned), score.Checked(), score.Failed())
		}
	}
}

func TestAnotherBuildIsRefuted(t *testing.T) {
	ran := spin.Build(t, testenv.Temp(t, "ran"))
	other := spin.Build(t, testenv.Temp(t, "other"), "-O0")
	sampled, returned := witnesses(t, ran)
	for _, seen := range [][]fit.Witness{sampled, returned} {
		if fit.Check(spin.Binary(t, ran), seen, true).Refutes(true) {
			t.Errorf("witnesses of kind %d refute the file that ran", seen[0].Kind)
		}
		if !fit.Check(spin.Binary(t, other), seen, true).Refutes(false) {
			t.Errorf("witnesses of kind %d pass another build", seen[0].Kind)
		}
	}
}

func TestTolerance(t *testing.T) {
	const path = fixtures + "x86_64/demo"
	b := spin.Binary(t, path)
	_, returned := witnesses(t, path)
	misled := returned[0]
	misled.Misled = true
	for _, c := range []struct {
		good, bad                int
		walked, inDoubt, refutes bool
	}{
		{good: 2, bad: 1, walked: true},
		{good: 2, bad: 1, walked: true, inDoubt: true, refutes: true},
		{good: 3, bad: 1, walked: true, inDoubt: true},
		{good: 5, bad: 2, walked: true, refutes: true},
		{good: 6, bad: 2, walked: true},
		{bad: 9, inDoubt: true}, // it was another file that misled the walk
	} {
		seen := slices.Concat(slices.Repeat(returned[:1], c.good), slices.Repeat([]fit.Witness{misled}, c.bad))
		if got := fit.Check(b, seen, c.walked).Refutes(c.inDoubt); got != c.refutes {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
