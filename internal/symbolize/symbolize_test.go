package symbolize_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// siteList is sites that no walk made.
type siteList []walk.Site

func (l siteList) Len() int { return len(l) }

func (l siteList) All() iter.Seq2[uint32, walk.Site] {
	return func(yield func(uint32, walk.Site) bool) {
		for id, site := range l {
			if !yield(uint32(id), site) {
				return
			}
		}
	}
}

func newRecording(t *testing.T) *module.Recording {
	set := module.NewSet(t.Context(), find.Search{})
	t.Cleanup(set.Close)
	return set.Recording(spin.Reader(t), find.Origin{})
}

// sitesAt returns sites at addresses in a program.
func sitesAt(t *testing.T, program string, addrs ...uint64) siteList {
	m, _ := newRecording(t).User(spin.Mapping(t, program))
	bias := spin.Bias(t, program)
	var sites siteList
	for _, addr := range addrs {
		sites = append(sites, walk.Site{Module: m, Offset: addr - bias, Kind: walk.Exact})
	}
	return sites
}

// name names one sample at each site, whose stack ends there.
func name(t *testing.T, sites siteList, opts symbolize.Options) (model.Names, []symbolize.Usage) {
	var table stacks.Table
	for id := range sites.All() {
		frames := []uint32{id}
		table.Add(stacks.Key{End: frame.Root}, frames, stacks.Hash(frames)).Count++
	}
	opts.Jobs = 2
	names, uses, err := symbolize.Name(t.Context(), &table, sites, opts)
	if err != nil {
		t.Fatal(err)
	}
	return names, uses
}

// callOfSpin returns the address of the call that inlined makes within outer.
func callOfSpin(t *testing.T, program string) uint64 {
	code := spin.Disassemble(t, program)
	return code[slices.IndexFunc(code, func(in spin.Instruction) bool { return in.IsCall() && in.Function == "outer" })].Addr
}

func wantFrames(t *testing.T, names model.Names, site int, want string) {
	t.Helper()
	if got := strings.Join(names.FrameNames(names.SiteLocations[site]), " in "); got != want {
		t.Errorf("site %d is %q, want %q", site, got, want)
	}
}

func TestLevels(t *testing.T) {
	program := spin.Build(t, testenv.Temp(t, "program"))
	call := callOfSpin(t, program)
	for level, want := range map[symbolize.Level]string{
		symbolize.Full: "inlined in outer", symbolize.Functions: "outer", symbolize.None: fmt.Sprintf("program+%#x", call-spin.Bias(t, program)),
	} {
		names, _ := name(t, sitesAt(t, program, call), symbolize.Options{Level: level})
		wantFrames(t, names, 0, want)
		if level == symbolize.Full && (names.Lines[0].Number != 5 || names.Lines[1].Number != 6) {
			t.Errorf("the lines are %v, want 5 and 6", names.Lines)
		}
	}
}

func TestSiteThatIsOnlyAFunction(t *testing.T) {
	program := spin.Build(t, testenv.Temp(t, "program"))
	call := callOfSpin(t, program)
	sites := sitesAt(t, program, call, call)
	sites[0].Kind = walk.Function
	names, _ := name(t, sites, symbolize.Options{})
	wantFrames(t, names, 0, "outer")
	wantFrames(t, names, 1, "inlined in outer")
}

func TestDebugInformationInOtherFiles(t *testing.T) {
	testenv.Need(t, "dwp", "llvm-dwp", "dwz")
	for kind, c := range map[string]struct{ flags, script string }{
		"dwo":   {"-gsplit-dwarf", "true"},
		"dwp 4": {"-gsplit-dwarf -gdwarf-4", `dwp -e "$1" -o "$1.dwp"; rm "$1"*.dwo`},
		"dwp 5": {"-gsplit-dwarf -gdwarf-5", `llvm-dwp -e "$1" -o "$1.dwp"; rm "$1"*.dwo`},
		"dwz":   {"", `cp "$1" "$1.2"; dwz -m "$1.common" "$1" "$1.2"`},
	} {
		t.Run(kind, func(t *testing.T) {
			program := spin.Build(t, testenv.Temp(t, "program"), strings.Fields(c.flags)...)
			spin.Shell(t, c.script, program)
			names, _ := name(t, sitesAt(t, program, callOfSpin(t, program)), symbolize.Options{})
			wantFrames(t, names, 0, "inlined in outer")
		})
	}
}

func TestStrippedCodeIsCounted(t *testing.T) {
	program := spin.Build(t, testenv.Temp(t, "program"), "-rdynamic")
	local, exported := spin.Symbol(t, program, "spin").Value, spin.Symbol(t, program, "outer").Value
	testenv.Run(t, "strip", program)
	names, uses := name(t, sitesAt(t, program, local, local+4, exported), symbolize.Options{})
	wantFrames(t, names, 1, fmt.Sprintf("program+%#x", local))
	wantFrames(t, names, 2, "outer")
	if use := uses[0]; use.Samples != 3 || use.Leaves != 3 || use.Unnamed != 2 || use.UnnamedLeaves != 2 {
		t.Errorf("the usage is %+v", use)
	}
}

func TestDescribe(t *testing.T) {
	program := spin.Build(t, testenv.Temp(t, "program"), "-no-pie")
	outer, call := spin.Symbol(t, program, "outer"), callOfSpin(t, program)
	const kernelAddr = 0xffffffff_c0448000
	bpf := newRecording(t).KernelCode(&perfdata.Ksymbol{Name: "bpf_prog_filter", Start: kernelAddr, Length: 0x100})
	for site, want := range map[walk.Site]symbolize.Frame{
		sitesAt(t, program, call)[0]:             {Function: "outer", Address: call, Offset: call - outer.Value, Size: outer.Size},
		{Module: bpf, Offset: kernelAddr + 0x10}: {Function: "bpf_prog_filter", Address: 0x10},
	} {
		if got := symbolize.Describe(site, symbolize.Options{Jobs: 1}); got != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}
