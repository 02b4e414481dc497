package record

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A machine is what limits a recording.
type machine struct {
	cpus     int
	lockable int64 // bytes of buffer that this user may lock, on all CPUs together
	maxRate  int   // 0 if it is not known
}

// A plan is how to record.
type plan struct {
	method     string // "dwarf", or another of perf's with its arguments
	copy       int    // bytes of stack in a sample; 0 unless the method is dwarf
	switchCopy int    // the same for a context switch, where it differs
	rate       int    // 0 leaves it to perf
	buffer     int    // bytes on each CPU
	concessions
}

// concessions are what the kernel has refused.
type concessions struct {
	noBuildIDs     bool // with each mapping, before Linux 5.12
	noKernelChains bool // to a plain user; perf gives up the kernel's samples by itself, but not these
}

const (
	largestCopy   = 65528
	smallestCopy  = 8192
	switchCopy    = 16384   // a busy server switches many times as often as it is sampled
	sampleSize    = 1 << 10 // without its copy
	largestBuffer = 16 << 20
	leastBuffer   = 128 << 10 // holds the largest record
	allBuffers    = 256 << 20

	// throughput is the bytes a second that one perf can surely pass on to us.
	throughput = 512 << 20
	// leeway is how long a buffer must last while perf waits for a CPU.
	leeway = 60 * time.Millisecond
)

// rates are odd, to keep out of step with timers.
var rates = []int{999, 499, 249, 99}

// newPlan fills in what the user left open, so that nothing is lost with every CPU busy.
// It gives up rate before it gives up stack, since fewer samples are only less precise.
func newPlan(o *Options, m machine) plan {
	each := max(min(m.lockable, allBuffers)/int64(m.cpus), leastBuffer)
	p := plan{method: cmp.Or(o.CallGraph, "dwarf"), buffer: min(1<<(bits.Len64(uint64(each))-1), largestBuffer)}
	mayShrink := p.method == "dwarf"
	if mayShrink {
		p.copy = largestCopy
	} else if size, ok := strings.CutPrefix(p.method, "dwarf,"); ok {
		p.copy, _ = strconv.Atoi(size) // perf refuses what is not a number
	}

	affordable := min(throughput/m.cpus, p.buffer*int(time.Second/leeway))
	fits := func() bool { return p.rate*(p.copy+sampleSize) <= affordable }
	p.rate = o.Rate
	for i := 0; o.Rate == 0 && i < len(rates); i++ {
		p.rate = rates[i]
		if fits() {
			break
		}
	}
	if m.maxRate > 0 {
		p.rate = min(p.rate, m.maxRate)
	}
	for mayShrink && !fits() && p.copy > smallestCopy {
		p.copy = 1 << (bits.Len(uint(p.copy-1)) - 1)
	}
	if o.OffCPU && mayShrink && p.copy > switchCopy {
		p.switchCopy = switchCopy
	}
	if !o.hasRate() {
		p.rate = 0
	}
	return p
}

func (p plan) callGraph() string {
	if p.method == "dwarf" {
		return fmt.Sprint("dwarf,", p.copy)
	}
	return p.method
}

func (p plan) switchEvent() string {
	if p.switchCopy == 0 {
		return "context-switches/period=1/"
	}
	return fmt.Sprintf("context-switches/period=1,call-graph=dwarf,stack-size=%d/", p.switchCopy)
}

// describe says what is recorded, given the events as perf has opened them.
func (p plan) describe(events []string, cpus int) string {
	line := strings.Join(slices.DeleteFunc(slices.Clone(events), func(e string) bool { return e == p.switchEvent() }), ", ")
	if p.rate > 0 {
		line += fmt.Sprintf(" at %d Hz", p.rate)
	}
	if slices.Contains(events, p.switchEvent()) {
		line += " and every context switch"
	}
	stacks := p.method + " call graphs"
	if p.copy > 0 {
		stacks = fmt.Sprintf("%d KB stack copies", (p.copy+512)>>10)
	}
	if p.switchCopy > 0 {
		stacks += fmt.Sprintf(" (%d KB at a switch)", p.switchCopy>>10)
	}
	return fmt.Sprintf("%s, with %s and %d x %g MB of buffers", line, stacks, cpus, float64(p.buffer)/(1<<20))
}
