package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/symbolize"
)

// Only a jitdump's instructions show which methods have no frame record. .NET 10 gives
// its jitdump up at the first block of stubs, unless it is to list them one by one.
const dotNetRecipe = "run it with DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2, and record with -k 1 --call-graph dwarf"

// switches has what makes each runtime name its code.
var switches = map[jit.Runtime]string{
	jit.UnknownRuntime: "have the runtime write /tmp/perf-PID.map or a jitdump file",
	jit.DotNet:         dotNetRecipe,
	jit.Erlang:         "run erl with +JPperf true",
	jit.Julia:          "run julia with ENABLE_JITPROFILING=1, and record with -k 1",
	jit.LuaJIT:         "build LuaJIT with -DLUAJIT_USE_PERFTOOLS",
	jit.Node:           "run node with --perf-prof --interpreted-frames-native-stack, and record with -k 1",
	jit.PHP:            "run php with -d opcache.jit_debug=0x10",
	jit.Python:         "run python with -X perf, or have the library that generates this code write /tmp/perf-PID.map",
	jit.Ruby:           "run ruby with --yjit-perf",
}

// runtimeSwitch says how to get names for generated code that has no map or jitdump.
func runtimeSwitch(m *module.Module) string { return switches[m.Runtime()] }

// runtimeChainRemedy says what to do where generated code, other than a JVM's, breaks the frame-pointer chain.
func runtimeChainRemedy(m *module.Module) string {
	runtime, named := m.Runtime(), m.JITNames().Found
	switch {
	case runtime == jit.Erlang && named:
		return "no option helps: native code that Erlang calls runs on another stack"
	case !named && (runtime == jit.Erlang || runtime == jit.Ruby || runtime == jit.Python):
		return switches[runtime] // which also keeps frame pointers, or says what the frames are
	}
	return "have the runtime keep frame pointers"
}

// skippedRemedy says what to do about callers that a chain skipped.
func skippedRemedy(c *Conversion) string {
	if slices.ContainsFunc(c.Usage, func(use symbolize.Usage) bool { return use.Module.HasDotNetCode() }) {
		return dotNetRecipe
	}
	return "record with --call-graph dwarf"
}

const pythonEvaluator = "_PyEval_EvalFrameDefault"

// plainPython reports the processes in which CPython ran functions, and no trampoline names one.
func (r *Report) plainPython(c *Conversion) {
	isPython := func(use symbolize.Usage) bool { return jit.RuntimeOf(use.Module.Name()) == jit.Python }
	if !c.Named || !slices.ContainsFunc(c.Usage, isPython) {
		return
	}
	p := c.Profile
	evaluators := make([]*module.Module, len(p.SiteLocations))
	generated := make([]bool, len(p.SiteLocations))
	for id, site := range c.Sites.All() {
		if location := p.SiteLocations[id]; location != 0 {
			lines := p.LinesOf(&p.Locations[location-1])
			if p.Functions[lines[len(lines)-1].Function-1].Name == pythonEvaluator {
				evaluators[id] = site.Module
			}
			generated[id] = site.Module.IsJIT()
		}
	}

	type process struct {
		pid    int32
		python *module.Module
	}
	type run struct {
		process
		samples int64
		traced  bool
	}
	var runs []*run // in the order of the stacks
	byProcess := map[process]*run{}
	last := new(run) // spares most stacks the map
	for i := range p.Stacks.Len() {
		stack := p.Stacks.At(i)
		frames := p.Stacks.Frames(stack)
		at := slices.IndexFunc(frames, func(id uint32) bool { return evaluators[id] != nil })
		if at < 0 || at == len(frames)-1 { // only its caller can show whether there are trampolines
			continue
		}
		key := process{p.Threads[stack.Thread].PID, evaluators[frames[at]]}
		if key != last.process {
			if byProcess[key] == nil {
				byProcess[key] = &run{process: key}
				runs = append(runs, byProcess[key])
			}
			last = byProcess[key]
		}
		last.samples += stack.Count
		last.traced = last.traced || generated[frames[at+1]]
	}

	listed := map[*module.Module]int{} // indexes into r.Frames
	for _, plain := range slices.DeleteFunc(runs, func(r *run) bool { return r.traced }) {
		if _, seen := listed[plain.python]; !seen {
			listed[plain.python] = len(r.Frames)
			r.Frames = append(r.Frames, problem(0, pythonRemedy(plain.python), "Python's own functions do not show (%s)", plain.python.Path))
		}
		r.Frames[listed[plain.python]].Samples += plain.samples
	}
}

func pythonRemedy(python *module.Module) string {
	var major, minor int
	_, err := fmt.Sscanf(strings.TrimPrefix(python.Name(), "lib"), "python%d.%d", &major, &minor)
	if err == nil && (major < 3 || major == 3 && minor < 12) {
		return "use Python 3.12 or later, and run it with -X perf"
	}
	return "run python with -X perf, or with PYTHONPERFSUPPORT=1"
}
