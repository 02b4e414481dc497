// Package tally walks a session's recordings and counts their distinct stacks.
package tally

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/stitch"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Tally is the stacks of the recordings added so far.
type Tally struct {
	Stacks stacks.Table
	Series []model.Series
	// FirstSamples has the number of each stack's first sample.
	FirstSamples []uint32

	session  *session.Session
	stitcher *stitch.Stitcher // if set, Stacks has its nodes and not sites, until the end
	samples  int64
	periods  []uint64 // by series: what its event was asked for, or 0
	byKind   map[session.EventKind]uint16
	programs map[*module.Module]int64 // samples
	jvms     map[*module.Module]bool  // the JIT modules of Java processes
}

// New returns an empty tally.
func New(s *session.Session) *Tally {
	t := &Tally{session: s, byKind: map[session.EventKind]uint16{}, programs: map[*module.Module]int64{}, jvms: map[*module.Module]bool{}}
	if s.Stitch {
		t.stitcher = stitch.New(s.Sites)
	}
	return t
}

// walked is a batch's stacks.
type walked struct {
	frames  []uint32
	sps     []uint64 // of each frame, if stitching
	results []result // by item
}

type result struct {
	walk.Outcome
	from, to int // its frames
	hash     uint64
	weight   uint64
}

// Add walks and counts the recording at path.
func (t *Tally) Add(ctx context.Context, path string) error {
	r, err := t.session.Open(path)
	if err != nil {
		return err
	}
	defer r.Close()
	c := &counter{Tally: t, recording: r}
	for _, e := range r.Events {
		series, err := t.series(r.EventKind(e), e)
		if err != nil {
			return err
		}
		c.series = append(c.series, series)
	}
	if err := c.watchWaits(); err != nil {
		return err
	}
	for kind, id := range t.byKind {
		t.Series[id].Name = r.KindName(kind)
	}
	newWorker := func() func([]replay.Item, *walked) {
		w := r.NewWalker()
		w.Track = t.stitcher != nil
		return func(items []replay.Item, out *walked) { walkBatch(w, items, out) }
	}
	if err := replay.Run(ctx, &r.Source, t.session.Jobs, newWorker, c.collect); err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	c.endWaits()
	return nil
}

// series returns the series of a kind of event, adding it if need be. e is nil for one that is derived.
func (t *Tally) series(kind session.EventKind, e *perfdata.Event) (uint16, error) {
	id, known := t.byKind[kind]
	if !known {
		if len(t.Series) > math.MaxUint16 {
			return 0, fmt.Errorf("more than %d different events", math.MaxUint16)
		}
		id = uint16(len(t.Series))
		t.byKind[kind] = id
		t.Series, t.periods = append(t.Series, model.Series{Unit: "count", Derived: true}), append(t.periods, 0)
	}
	s := &t.Series[id]
	if e == nil || e.IsClock() || e.IsOffCPU() {
		s.Unit = "nanoseconds"
	}
	if e != nil && s.Derived {
		if s.Derived, t.periods[id] = false, e.Period; e.IsClock() && e.Frequency > 0 {
			t.periods[id] = 1e9 / e.Frequency
		}
	}
	return id, nil
}

func walkBatch(w *walk.Walker, items []replay.Item, out *walked) {
	out.frames, out.sps, out.results = out.frames[:0], out.sps[:0], slices.Grow(out.results[:0], len(items))[:len(items)]
	for i := range replay.Walked(items, w) {
		from, outcome := len(out.frames), w.Outcome()
		out.frames = append(out.frames, w.Frames...)
		out.results[i] = result{outcome, from, len(out.frames), stacks.Hash(w.Frames), w.Sample.Period}
		if !w.Track {
			continue
		}
		out.sps = append(out.sps, make([]uint64, len(w.Frames))...)
		if len(w.Steps) == len(w.Frames)-outcome.User {
			for j := range w.Steps {
				out.sps[from+outcome.User+j] = w.Steps[j].Core.SP
			}
		}
	}
}

// A counter counts one recording.
type counter struct {
	*Tally
	recording *session.Recording
	series    []uint16 // by event index
	waits     *waits   // nil unless time off the CPU is wanted
}

func (c *counter) key(it *replay.Item, r *result) stacks.Key {
	return stacks.Key{Thread: it.Thread.ID, Series: c.series[it.Record.Event.Index], End: r.End, Guess: uint8(r.Guess)}
}

func (c *counter) prefetch(items []replay.Item, results []result) {
	var hashes [stacks.PrefetchGroup]uint32
	for i := range items {
		hashes[i] = c.key(&items[i], &results[i]).Hash(results[i].hash)
	}
	c.Stacks.Prefetch(hashes[:len(items)])
}

func (c *counter) collect(items []replay.Item, batch *walked) {
	run := 0 // items since the address space changed
	for i := range items {
		if i%stacks.PrefetchGroup == 0 {
			c.prefetch(items[i:min(i+stacks.PrefetchGroup, len(items))], batch.results[i:])
		}
		it, r := &items[i], &batch.results[i]
		if run++; i+1 == len(items) || items[i+1].Space != it.Space {
			if c.programs[it.Space.Program] += int64(run); it.Space.Java && it.Space.JIT != nil {
				c.jvms[it.Space.JIT] = true
			}
			run = 0
		}
		if !it.IsSample() {
			c.switched(it)
			continue
		}
		frames := batch.frames[r.from:r.to]
		leaves := c.waits != nil && c.waits.isSwitch[it.Record.Event.Index]
		if leaves {
			c.leaving(it, frames)
		}
		if c.stitcher != nil {
			frames = c.stitcher.Nodes(frames[:0], it.Thread.ID, frames, batch.sps[r.from:r.to])
			r.hash = stacks.Hash(frames)
		}
		key := c.key(it, r)
		if leaves {
			c.waits.of(it.Thread.TID).setStack(key, frames, r.hash)
		}
		if it.Uncounted {
			continue
		}
		if it.Waited > 0 && it.Record.Time < perfdata.FalseTimes {
			from, to := it.WaitStart(), it.Record.Time
			if taken := c.recording.CountWait(from, to); taken < to-from {
				r.weight = taken
			}
		}
		count := func(e *perfdata.Event, weight uint64) {
			if key.Series = c.series[e.Index]; c.recording.Wanted[e.Index] {
				s := c.add(key, frames, r.hash)
				s.Count, s.Weight = s.Count+1, s.Weight+int64(weight)
			}
		}
		if it.Deltas == nil {
			count(it.Record.Event, r.weight)
		}
		for _, delta := range it.Deltas {
			count(delta.Event, delta.Amount)
		}
		c.samples++
	}
}

// add returns the entry of a stack, making it if need be.
func (t *Tally) add(key stacks.Key, frames []uint32, hash uint64) *stacks.Stack {
	known := t.Stacks.Len()
	s := t.Stacks.Add(key, frames, hash)
	if t.Stacks.Len() > known {
		t.FirstSamples = append(t.FirstSamples, uint32(t.samples))
	}
	return s
}

// stitch turns the stacks of nodes into stacks of sites, completing those that it can.
func (t *Tally) stitch() {
	if t.stitcher == nil {
		return
	}
	nodes, firstSamples := t.Stacks, t.FirstSamples
	t.Stacks, t.FirstSamples = stacks.Table{}, nil
	t.stitcher.Complete(&nodes, func(i int, key stacks.Key, sites []uint32) {
		t.samples = int64(firstSamples[i])
		from, to := nodes.At(i), t.add(key, sites, stacks.Hash(sites))
		to.Count, to.Weight = to.Count+from.Count, to.Weight+from.Weight
	})
}

// Program returns the program in which most samples were taken, or nil.
func (t *Tally) Program() (program *module.Module) {
	var most int64
	for m, n := range t.programs {
		if m != nil && (n > most || n == most && m.ID < program.ID) {
			program, most = m, n
		}
	}
	return program
}
