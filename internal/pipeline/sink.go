package pipeline

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Sink takes the samples of a recording. A Note is what its observers find out about one sample.
type Sink[Note any] interface {
	Wants() Wants
	// Begin comes before a recording's samples. An error ends the reading.
	Begin(Header) error
	// NewObserver is called by each worker. It returns nil if the stacks are enough, which is faster.
	NewObserver() Observer[Note]
	// Add takes the next samples in the recording's order, whatever the number
	// of workers. Both slices, and all that they refer to, are reused afterwards.
	Add(samples []Sample, notes []Note)
}

// Wants is what a sink needs beyond the samples that the filter takes.
type Wants struct {
	// Switches asks for context switches and exits, where they give time off the CPU. See Header.Switches.
	Switches bool
	// Groups asks for the samples of any event that reads its group's counters, for the weights of the others.
	Groups bool
	// LookUp, if set, is called by the workers on each batch, before Add gets it. It may set Sample.Known.
	LookUp func([]Sample)
}

// An Observer studies each sample just after its walk, in parallel with the observers of other
// workers. The sample's Weights are not yet set. The note still has what an earlier sample left in it.
type Observer[Note any] func(*Sample, Walk, *Note)

// A Walk is a sample's walk in detail. It is valid until the observer returns.
type Walk struct {
	walk.Trace
	Decoded *walk.Sample
	Walker  *walk.Walker // can walk the sample again
}

// A Kind is what happened to a thread.
type Kind uint8

// The kinds. All but the first come only with Header.Switches, and have no stack or weight.
const (
	Sampled   Kind = iota
	Blocked        // it left its CPU to wait
	Preempted      // it left its CPU, and could have run on
	Resumed
	Exited
)

// A Sample is one moment of one thread.
type Sample struct {
	// Number counts the samples before this one, other than those taken only for the stack of a wait.
	Number  int64
	Time    uint64
	CPU     int32
	Kind    Kind
	End     frame.End
	Guess   walk.Guess
	Thread  *space.Thread
	Space   *space.Space
	Event   *perfdata.Event
	Weights []Weight // of the events that the filter takes: as a rule one, its own
	Stack   []uint32 // site ids, the innermost first
	Hash    uint64   // stacks.Hash of Stack
	Known   uint32   // the id that the sink has for the stack, plus one, or 0
	// OnlyForWait marks a sample outside the filter's time, whose wait may reach into that.
	OnlyForWait bool

	copied uint32 // bytes of the stack, from sp on
	sp     uint64
}

// A Weight is what a sample counts for in one event.
type Weight struct {
	Event  int // its index
	Amount uint64
}
