package profile_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/profile"
)

func TestSmashedStacksKeepTheirGoodFrames(t *testing.T) {
	const corrupt = "[incomplete: corrupt stack]"
	for _, arch := range []string{"x86_64", "i386", "arm64", "arm", "riscv64"} {
		for _, c := range []struct {
			name, file string
			opts       profile.Options
		}{
			{"stack copy", "smashed.data", profile.Options{}},
			{"stack copy, plain chain", "smashed.data", profile.Options{Unwind: profile.UnwindFP}},
			{"stack copy, scan", "smashed.data", profile.Options{Scan: true}},
			{"kernel's chain", "smashed-fp.data", profile.Options{}},
			{"kernel's chain, unrepaired", "smashed-fp.data", profile.Options{Unwind: profile.UnwindFP}},
		} {
			want := []string{corrupt + ";bad_return;leaf", corrupt + ";outer;self_loop;leaf", corrupt + ";outer;wild_pointer;leaf"}
			if arch == "riscv64" && c.file == "smashed-fp.data" { // the kernel does not get past GCC's leaf
				want = []string{noFramePointer + ";bad_return;leaf", noFramePointer + ";self_loop;leaf", noFramePointer + ";wild_pointer;leaf"}
			}
			t.Run(arch+" "+c.name, func(t *testing.T) {
				checkStacks(t, fixtureStacks(t, arch+"/"+c.file, c.opts), want...)
			})
		}
	}
}
