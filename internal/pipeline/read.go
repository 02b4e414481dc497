package pipeline

import (
	"cmp"
	"context"
	"fmt"

	"github.com/perfunwind/perfunwind/internal/aggregate/depth"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Read opens the recording at path, hands its samples to a sink, and closes it.
func Read[Note any](s *Session, path string, sink Sink[Note]) (Recording, error) {
	r := &reading{session: s, input: input{path: path}}
	defer r.input.close()
	var err error
	if fault := work.Guard(func() { err = r.open(sink.Wants()) }); fault != nil {
		err = fmt.Errorf("%s: %w", path, fault)
	}
	// A stream that the context ended only looks damaged.
	if err := cmp.Or(context.Cause(s.ctx), err); err != nil {
		return Recording{}, err
	}
	if err := sink.Begin(r.header); err != nil {
		return Recording{}, err
	}
	walkBatch := func() func([]replay.Item, *batch[Note]) { return newWorker(r, sink.NewObserver()).walk }
	handOver := func(_ []replay.Item, b *batch[Note]) {
		for i := range b.samples {
			s := &b.samples[i]
			r.depths.Add(s.Thread.ID, s.End, s.sp, s.copied)
		}
		sink.Add(b.samples, b.notes)
	}
	if err := replay.Run(s.ctx, &r.source, s.config.Jobs, walkBatch, handOver); err != nil {
		return Recording{}, fmt.Errorf("%s: %w", r.header.Name, err)
	}
	counters := r.source.Counters
	s.counters = &counters
	return r.result(), nil
}

// A reading is a recording while it is open.
type reading struct {
	session  *Session
	input    input
	header   Header
	source   replay.Source
	selector selector
	depths   depth.Depths
	lookUp   func([]Sample)
	wanted   []bool // by event index: the filter takes its weights
}

func (r *reading) open(wants Wants) error {
	s, in := r.session, &r.input
	if err := in.open(s.ctx, s.config.Stdin); err != nil {
		return err
	}
	r.selector = selector{
		filter: s.config.Filter, active: s.config.Filter.Active(), source: &r.source,
		awaitsStart: s.config.Filter.NeedsStart(), inBinary: map[int32]bool{},
	}
	if f := s.config.Filter; f.NeedsSpan() {
		whole, err := in.wholeSpan(s.ctx)
		if err != nil {
			return err
		}
		f.SetSpan(whole.first, whole.last)
		r.selector.whole = whole
	}
	r.header = Header{Header: &in.reader.Header, Name: in.name(), Kinds: eventKinds(in.reader.Events, in.command.events)}
	r.chooseEvents(wants)
	r.lookUp = wants.LookUp
	r.source = replay.Source{
		Reader: in.reader, Tracker: r.newTracker(), Counters: r.newCounters(),
		Keep: r.selector.keep, Switches: r.header.Switches,
	}
	if progress := s.config.Progress; progress != nil {
		r.source.Progress = func(done, total int64) { progress("unwinding", done, total) }
	}
	return nil
}

// chooseEvents decides which events are counted, and which others must be walked for their sake.
func (r *reading) chooseEvents(wants Wants) {
	names, f, h := &r.session.Events, r.session.config.Filter, &r.header
	names.add(h.Events, h.Kinds)
	r.wanted = names.wanted(f, h.Events, h.Kinds)
	h.Switches = wants.Switches && hasSwitches(h.Events) && f.Event(OffCPU)
	for i, e := range h.Events {
		walked := r.wanted[i] || wants.Groups && e.Has(perfdata.SampleRead) || h.Switches && e.IsSwitch()
		r.selector.walked = append(r.selector.walked, walked)
		if e.IsOffCPU() {
			e.MaxStack = perfdata.OffCPUMaxStack // BPF's limit, which the attributes leave out
		}
	}
}

func (r *reading) newTracker() *space.Tracker {
	s, in := r.session, &r.input
	modules := s.Modules.Recording(in.reader, find.Origin{Dir: in.dir, Created: in.writing.began, Written: in.written})
	tracker := space.NewTracker(modules, &s.Threads, s.Modules.Opaque("[kernel]"))
	if !in.written.IsZero() {
		tracker.Recorder = find.Owner(in.info)
	}
	return tracker
}

// newCounters notes where readings of counters may be missing, which the events' attributes leave out.
func (r *reading) newCounters() replay.Counters {
	c := replay.Counters{StartsLate: r.input.isPiece(), Sparse: r.input.command.filtered}
	for _, e := range r.header.Events {
		c.Sparse = c.Sparse || e.Overwrites
	}
	if before := r.session.counters; c.StartsLate && before != nil {
		c.Resume(before)
	}
	return c
}

func (r *reading) result() Recording {
	in, source := &r.input, &r.source
	recording := Recording{
		Header: r.header, Stream: in.isStream(),
		Samples: source.Samples, Span: r.selector.taken, Unplaced: r.selector.unplaced,
		Lost: int64(source.Lost()), Overtaken: in.reader.Overtaken(), Damage: in.reader.Damage(),
		EnoughCopy: r.depths.Enough(), written: in.written, latest: source.Latest,
	}
	if r.header.Switches {
		recording.Tail = Tail{End: in.end(source), Losses: source.Losses, AllCPUs: !in.command.someCPUs}
	}
	return recording
}
