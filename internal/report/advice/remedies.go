package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// largestCopy is the most stack that fits a record.
const largestCopy = 65528

// blamesBinary reports whether the last frame's binary is what to mend.
func blamesBinary(end frame.End) bool {
	return end == frame.NoUnwindInfo || end == frame.NoBinary || end == frame.NoFramePointer
}

func amdPrecise(r pipeline.Header) bool {
	return strings.Contains(r.CPU, "AMD") && slices.ContainsFunc(r.Events, func(e *perfdata.Event) bool {
		return e.Precise > 0 && e.Has(perfdata.SampleStackUser) && !e.IsClock()
	})
}

func hasEvent(c *Conversion, f func(*perfdata.Event) bool) bool {
	return slices.ContainsFunc(c.Recordings, func(r tally.Recording) bool { return slices.ContainsFunc(r.Events, f) })
}

// copySize returns the largest stack copy that any event asked for.
func copySize(c *Conversion) (size uint32) {
	for _, r := range c.Recordings {
		for _, e := range r.Events {
			if e.Has(perfdata.SampleStackUser) {
				size = max(size, e.StackSize)
			}
		}
	}
	return size
}

// copyRemedy names the size of copy that would hold the cut stacks, where the samples show it, or else the largest.
func copyRemedy(c *Conversion) string {
	size := uint64(copySize(c))
	if size >= largestCopy-1024 {
		return "no copy can be larger: record with --call-graph fp"
	}
	var enough uint64
	for i := range c.Recordings {
		enough = max(enough, c.Recordings[i].EnoughCopy)
	}
	if enough <= size || enough > largestCopy {
		enough = largestCopy
	}
	return fmt.Sprintf("record with --call-graph dwarf,%d", enough)
}

// remedy says what to do about stacks that ended for a reason, in m if that matters.
func remedy(c *Conversion, end frame.End, m *module.Module) string {
	size := copySize(c)
	orStitch := ", or guess the rest with --stitch"
	if c.Stitched || end != frame.CopyFull || !stitchHelps(c) {
		orStitch = ""
	}
	orScan := ", or guess with --scan"
	if c.Scanned {
		orScan = ""
	}
	switch {
	case end == frame.CopyFull:
		return copyRemedy(c) + orStitch
	case end == frame.ChainLimit && hasEvent(c, (*perfdata.Event).IsOffCPU):
		return "perf's --off-cpu keeps 32 frames: record with --switch-events in its place"
	case end == frame.NoBinary && m != nil:
		return missingRemedy(m)
	case end == frame.NoUnwindInfo && c.Method == walk.Tables:
		return "leave out --unwind dwarf, so that frame pointers and instructions are used too"
	case end == frame.NoUnwindInfo && m != nil && m.Binary() != nil && m.Binary().DebugFile() == nil && m.IsSystem():
		return "install its debug package, which may have .debug_frame" + orScan
	case end == frame.NoUnwindInfo:
		return "build it with -fasynchronous-unwind-tables" + orScan
	case end == frame.Unmapped && slices.ContainsFunc(c.Recordings, func(r tally.Recording) bool { return r.ListedAtEnd }):
		return "perf listed mappings only when it ended: stop it while the program runs, or leave out --overwrite and --tail-synthesize"
	case end == frame.NoFramePointer && m != nil && m.IsJIT():
		return chainRemedy(m)
	case end == frame.JavaNoChain && size == 0:
		return remedies[end] + "; where nothing shows that it has that, convert while it runs or record with --call-graph dwarf"
	case end == frame.NoFramePointer && size == 0 && m != nil && m.Binary() != nil && arch.Of(m.Binary().Arch).LRInChain:
		return "record with --call-graph dwarf: this kernel loses its way in GCC's leaf functions, even with frame pointers"
	case end == frame.NoFramePointer && size == 0:
		return "build it with -fno-omit-frame-pointer, or record with --call-graph dwarf"
	case end == frame.NoCallGraph && c.Method == walk.Tables && size == 0:
		return "--unwind dwarf needs a recording made with --call-graph dwarf"
	case end == frame.NoCallGraph && size > 0:
		return "only some events have a call graph: give each the term call-graph=dwarf"
	}
	return remedies[end]
}

var remedies = [frame.NumEnds]string{
	frame.CopyShort: "a larger copy will not help, but --call-graph fp may: the kernel met a page that was not in memory, " +
		"as in a large untouched buffer or during exec and exit",
	frame.ChainLimit:     "record with --call-graph dwarf,65528, or raise the sysctl kernel.perf_event_max_stack",
	frame.NoFramePointer: "build it with -fno-omit-frame-pointer",
	frame.GoSystemStack:  "the goroutine's stack is elsewhere: --call-graph fp crosses to it, except from stack growth",
	frame.JavaNoChain:    "run java with -XX:+PreserveFramePointer",
	frame.OtherStack:     "the interrupted stack is not in the copy: --call-graph fp crosses to it",
	frame.Corrupt:        "a few are normal inside sigreturn; for more, see perfunwind inspect --sample",
	frame.Unmapped:       "a few are normal during exec; more mean that perf lost records or could not read /proc/PID/maps",
	frame.NoCallGraph:    "record with --call-graph dwarf",
	frame.BranchLimit:    "record with --call-graph dwarf",
	frame.DepthLimit:     "the stack is probably corrupt",
	frame.OtherArch: "only x86, ARM and 64-bit RISC-V are unwound: perf report can unwind a --call-graph dwarf recording, " +
		"and a --call-graph fp chain is shown unchecked",
	frame.Converted: "convert the recording as it was before perf inject --convert-callchain",
	frame.BadSample: "record again: the file is damaged",
}

// rejected says why a file that was found for a module was not used, or is "".
func rejected(m *module.Module) string {
	for _, note := range m.Notes() {
		if note.Trouble == find.Rejected {
			return "not used: " + note.Detail
		}
	}
	return ""
}

func withRejected(m *module.Module, remedy string) string {
	if why := rejected(m); why != "" {
		return why + "; " + remedy
	}
	return remedy
}

func missingRemedy(m *module.Module) string {
	if m.Lacks() == module.LacksVDSO {
		return withRejected(m, "give the recorded machine's with --vdso or --buildid-dir")
	}
	return withRejected(m, "give the recorded file with --symfs, --debug-dir or --buildid-dir")
}

// unverifiedRemedy says how to show that a module's file is the one that ran.
func unverifiedRemedy(m *module.Module) string {
	switch b := m.Binary(); {
	case m.Path == find.VDSOName: // which --buildid-mmap gives no id
		return "give the recorded machine's with --vdso"
	case b != nil && len(b.File.BuildID) == 0:
		return "link it with -Wl,--build-id, and record with --buildid-mmap"
	}
	return "record with --buildid-mmap"
}

func namesRemedy(m *module.Module) string {
	switch {
	case m.IsKernel():
		return withRejected(m, "give the recorded kernel's symbols with --kallsyms or --vmlinux")
	case m.Lacks() == module.LacksJITNames:
		return jitRemedy(m)
	case m.Binary() == nil:
		return missingRemedy(m)
	case m.IsLibc():
		return cmp.Or(rejected(m), "install libc6-dbg or glibc-debuginfo, or set DEBUGINFOD_URLS")
	case m.IsSystem():
		return cmp.Or(rejected(m), "install its debug package, or set DEBUGINFOD_URLS")
	}
	return withRejected(m, "keep its symbols, or give its debug file with --debug-dir")
}

func jitRemedy(m *module.Module) string {
	switch names := m.JITNames(); {
	case rejected(m) != "" && (!names.Found || names.Reused && !names.Dump):
		return rejected(m) + "; copy this run's file into the recording's folder, or one given with --debug-dir"
	case !names.Found && m.IsJVM():
		return "have java write /tmp/perf-PID.map: run jcmd PID Compiler.perfmap, or use -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
	case !names.Found:
		return runtimeSwitch(m)
	case !names.Reused && m.IsJVM():
		return "the map lacks code that was freed, or compiled after it was written: write it after recording, with -XX:-MethodFlushing"
	case !names.Reused:
		return "the runtime's file does not list this code: convert once the runtime has written all of it"
	case names.Stream:
		return "several functions had these addresses, and the jitdump was not yet whole: record to a file with -k 1, and convert that"
	case names.Dump && !names.Timed:
		return "several functions had these addresses: record with -k 1, so that the jitdump's times tell them apart"
	case names.Dump:
		return "the jitdump lists no code there at that time: convert once the runtime has written all of it"
	case names.Timed:
		return "several functions had these addresses, and a map has no times: have the runtime write a jitdump (node --perf-prof)"
	}
	return "several functions had these addresses, and a map has no times: record with -k 1 and a jitdump (node --perf-prof)"
}

func chainRemedy(m *module.Module) string {
	switch {
	case !m.IsJVM():
		return runtimeChainRemedy(m)
	case m.JITNames().Found:
		return "no option helps: a few of the JVM's stubs, as for hashes, use the register for other things"
	}
	return "java needs -XX:+PreserveFramePointer, and even then a few of its stubs keep none: its map tells which this is"
}
