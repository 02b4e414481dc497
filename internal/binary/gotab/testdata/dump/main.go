// Dump prints what runtime/pprof would report for addresses all over its own
// code: on each line a file offset and its frames, separated by tabs.
package main

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	_ "unsafe"
)

//go:linkname expand runtime/pprof.runtime_expandFinalInlineFrame
func expand(stack []uintptr) []uintptr

//go:linkname symbolName runtime/pprof.runtime_FrameSymbolName
func symbolName(f *runtime.Frame) string

//go:linkname startLine runtime/pprof.runtime_FrameStartLine
func startLine(f *runtime.Frame) int

// The work is done in init, which also runs in a preloaded library.
func init() {
	start, end, offset := mapping(reflect.ValueOf(mapping).Pointer())
	out := bufio.NewWriter(os.Stdout)
	for pc := start; pc < end; pc += 23 {
		// The runtime takes return addresses, and none is a function's first byte.
		if next := runtime.FuncForPC(pc + 1); next == nil || next.Entry() == pc+1 {
			continue
		}
		fmt.Fprint(out, pc-start+offset)
		for _, call := range expand([]uintptr{pc + 1}) {
			f, _ := runtime.CallersFrames([]uintptr{call}).Next()
			if f.File == "?" {
				f.File = ""
			}
			fmt.Fprintf(out, "\t%s %s:%d from %d", symbolName(&f), f.File, f.Line, startLine(&f))
		}
		fmt.Fprintln(out)
	}
	out.Flush()
	os.Exit(0)
}

func mapping(pc uintptr) (start, end, offset uintptr) {
	maps, _ := os.ReadFile("/proc/self/maps")
	lines := strings.Split(string(maps), "\n")
	// A generic function, for the sake of its name.
	slices.SortFunc(lines, strings.Compare)
	for _, line := range lines {
		var mode string
		fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &mode, &offset)
		if start <= pc && pc < end {
			return start, end, offset
		}
	}
	panic("own code is not mapped")
}

func main() {}
