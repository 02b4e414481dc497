package profile_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// musl has no tables, and the program is built without them. Stripping it must then change names only.
func TestFreshWithoutTables(t *testing.T) {
	for _, build := range []string{"musl-gcc -O2", "musl-gcc -Os -static", "clang -O2"} {
		t.Run(build, func(t *testing.T) {
			tree := newTree(t, false)
			program := compileWithoutCFI(t, build+" -fomit-frame-pointer -Wl,--build-id", tree.Source(), "tree")
			recording := recordTree(t, program)
			named := stacksOf(t, convertRecording(t, recording, profile.Options{}))
			checkScore(t, calltree.NewJudge(tree.Source()).Score(named), 97, 0.5)

			byDepth := func(strip string) map[int]int64 {
				testenv.Run(t, "strip", strip, program)
				samples := map[int]int64{}
				for _, s := range stacksOf(t, convertRecording(t, recording, profile.Options{})) {
					samples[len(s.Frames)] += s.Count
				}
				return samples
			}
			want := byDepth("--strip-debug") // which takes the inlined frames away
			got := byDepth("--strip-all")
			var same int64
			for depth := range want {
				same += min(got[depth], want[depth])
			}
			if 100*same < 97*named.Samples() {
				t.Errorf("stripped, the samples by depth are %v, want %v", got, want)
			}
		})
	}
}
