package profile_test

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

func TestGoService(t *testing.T) {
	recordsHere(t)
	plain, stripped := testenv.Temp(t, "service"), testenv.Temp(t, "service")
	testenv.Run(t, "go", "build", "-buildvcs=false", "-o", plain, "./testdata/service")
	testenv.Run(t, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", stripped, "./testdata/service")
	code := disassemble(t, plain)

	for name, program := range map[string]string{"plain": plain, "stripped": stripped} {
		for _, mode := range []string{"dwarf,32768", "fp"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				got := convertAlone(t, testenv.Record(t, []string{"-F", "5000", "--call-graph", mode}, program), profile.Options{NoKernel: true})
				running := got.stacks.Where(func(s calltree.Stack) bool {
					return slices.ContainsFunc(s.Frames, func(name string) bool {
						return strings.Contains(name, "runtime.") || strings.HasPrefix(name, "main.") || name == "time.now"
					})
				})
				wantShare(t, "in Go", running, got.stacks, 90)
				wantShare(t, "complete or rightly marked", running.Where(endsRightly), running, 99)
				for _, step := range []string{"main.encode;encoding/json.Unmarshal", "main.hash;crypto/sha256.Sum256", "main.rank;sort.Ints"} {
					wantShare(t, step, withCalls(got.stacks, "runtime.goexit;main.handle;"+step), got.stacks, 1)
				}
				if mode == "fp" {
					wantShare(t, "cgo", withCalls(got.stacks, "main.native;main._Cfunc_c_work;runtime.cgocall"), got.stacks, 1)
				} else if program == plain {
					wantShare(t, "cgo", withCalls(got.stacks, "c_work;c_leaf"), got.stacks, 1)
				}
				code.checkCallers(t, got.pprof(t), program)
			})
		}
	}

	t.Run("beside runtime/pprof", func(t *testing.T) {
		t.Parallel()
		path := testenv.Temp(t, "cpu.pprof")
		ours := convertAlone(t, testenv.Record(t, withChains, plain, path), profile.Options{}).stacks
		// The runtime starts no timer on its monitor's thread.
		ours = ours.Where(func(s calltree.Stack) bool { return !slices.Contains(s.Frames, "runtime.sysmon") })
		own, err := pprof.ParseData([]byte(readText(t, path)))
		if err != nil {
			t.Fatal(err)
		}
		theirs := calltree.FromProfile(own)
		for _, name := range []string{"main.handle", "main.encode", "main.hash", "main.rank", "main.native", "main.clock"} {
			share := func(s calltree.Stacks) float64 {
				return 100 * float64(withCalls(s, name).Samples()) / float64(s.Samples())
			}
			t.Logf("%s: %.1f%% against %.1f%%", name, share(ours), share(theirs))
			if !(math.Abs(share(ours)-share(theirs)) <= 3) {
				t.Errorf("%s is more than 3 points off", name)
			}
		}
	})
}

// endsRightly reports whether a stack ends at one of Go's roots, or is marked where Go leaves a stack or the copy does.
func endsRightly(s calltree.Stack) bool {
	if isComplete(s) {
		return slices.Contains([]string{"runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.rt0_go", "start_thread", "clone3", "_start"}, s.Root())
	}
	if s.Root() == "[incomplete: stack copy stopped early]" { // its large array lies in pages that may be untouched yet
		return slices.Contains(s.Frames, "main.rank")
	}
	switches := []string{
		"runtime.systemstack", "runtime.morestack", "runtime.asmcgocall", "runtime.nanotime1", "time.now",
		"runtime.callCgoMmap", "runtime.callCgoSigaction",
	}
	return s.Root() == "[incomplete: Go system stack]" && slices.Contains(switches, s.Frames[len(s.Frames)-2]) ||
		s.Root() == "[incomplete: alternate signal stack]" && slices.ContainsFunc(s.Frames, func(name string) bool {
			return slices.Contains([]string{"runtime.sigtramp", "runtime.cgoSigtramp", "__restore_rt", "runtime.sigreturn__sigaction"}, name)
		})
}

// A listing is what objdump shows of a Go program's calls.
type listing struct {
	calls map[uint64]string   // the target of the call whose last byte is at an address; "" if it is indirect
	jumps map[string][]string // the functions that each can become, likewise
}

var (
	listedFunction    = regexp.MustCompile(`^[0-9a-f]+ <(.*)>:$`)
	listedInstruction = regexp.MustCompile(`^ *([0-9a-f]+):\t(\S+)(?: +[0-9a-f]+ <([^+]*)(?:\+0x[0-9a-f]+)?>$)?`)
)

func disassemble(t *testing.T, program string) listing {
	t.Helper()
	l := listing{map[uint64]string{}, map[string][]string{}}
	var function string
	var before []string
	for line := range strings.SplitSeq(strings.ReplaceAll(testenv.Run(t, "objdump", "-d", "--no-show-raw-insn", program), ".abi0", ""), "\n") {
		if m := listedFunction.FindStringSubmatch(line); m != nil {
			function = m[1]
		} else if m := listedInstruction.FindStringSubmatch(line); m != nil {
			if addr, _ := strconv.ParseUint(m[1], 16, 64); before != nil && before[2] == "call" {
				l.calls[addr-1] = before[3]
			}
			if before = m; m[2] == "jmp" && m[3] != function {
				l.jumps[function] = append(l.jumps[function], m[3])
			}
		}
	}
	return l
}

// checkCallers checks that each caller in Go code is at a call, and that a direct call leads to the frame below.
func (l listing) checkCallers(t *testing.T, p *pprof.Profile, program string) {
	t.Helper()
	physical := func(loc *pprof.Location) *pprof.Function { return loc.Line[len(loc.Line)-1].Function }
	isGo := func(loc *pprof.Location) bool {
		file := physical(loc).Filename
		return loc.Mapping != nil && loc.Mapping.File == program && (strings.HasSuffix(file, ".go") || strings.HasSuffix(file, ".s"))
	}
	checked := map[[2]*pprof.Location]bool{}
	for _, s := range p.Sample {
		for i := 1; i < len(s.Location); i++ {
			callee, caller := s.Location[i-1], s.Location[i]
			to, from := physical(callee).Name, physical(caller).Name
			// The runtime plants goexit, and a preemption is a call that no instruction made.
			if !isGo(caller) || !isGo(callee) || checked[[2]*pprof.Location{callee, caller}] || from == "runtime.goexit" || to == "runtime.asyncPreempt" {
				continue
			}
			checked[[2]*pprof.Location{callee, caller}] = true
			target, isCall := l.calls[caller.Address]
			if caller.Line[0].Line == 0 { // restored, but it has several calls that could be the one
				continue
			}
			if !isCall || target != "" && target != to && !slices.Contains(l.jumps[target], to) && !slices.Contains(l.jumps[target], "") {
				t.Errorf("%s at %#x calls %q, not %s", from, caller.Address, target, to)
			}
		}
	}
	if t.Logf("%d calls checked", len(checked)); len(checked) < 30 {
		t.Error("too few calls")
	}
}
