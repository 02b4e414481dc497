//go:build linux

package main

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

var (
	loopRecording = flag.String("recording", "", "replay this `file` and not a fresh recording of a call tree")
	loopSymFS     = flag.String("symfs", "", "the recorded machine's root")
	loopVDSO      = flag.String("vdso", "", "the recorded machine's vDSO")
)

// loopSamples is how many different samples are replayed, if the recording has them.
const loopSamples = 12_000

// A replayer holds real samples with their address spaces.
type replayer struct {
	session   *session.Session
	recording *session.Recording
	items     []replay.Item
}

func load(tb testing.TB, path string, search module.Search) *replayer {
	everything, err := filter.New(filter.Spec{})
	if err != nil {
		tb.Fatal(err)
	}
	r := &replayer{session: session.New(tb.Context(), session.Config{Filter: everything, Search: search, NoKernel: true, Jobs: 1})}
	tb.Cleanup(r.session.Close)
	if r.recording, err = r.session.Open(path); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(r.recording.Close)
	reader, tracker := r.recording.Reader, r.recording.Tracker
	for record := reader.Next(); record != nil && len(r.items) < loopSamples; record = reader.Next() {
		if tracker.Apply(record); record.Type == perfdata.RecordSample {
			thread, space := tracker.Thread(record.PID, record.TID)
			r.items = append(r.items, replay.Item{Input: walk.Input{Record: *record, Space: space, Kernel: tracker.Kernel()}, Thread: thread})
		}
	}
	return r
}

// walkAll walks every sample as a conversion does, decoding and mapping lookups included, and counts the frames.
func (r *replayer) walkAll(w *walk.Walker) (frames int) {
	for range replay.Walked(r.items, w) {
		frames += len(w.Frames)
	}
	return frames
}

// walkUncached is the textbook walk: each frame looks up its entry and evaluates it.
func (r *replayer) walkUncached(w *walk.Walker) (frames int) {
	var row dwarfunwind.Row
	for i := range r.items {
		if w.Load(&r.items[i].Input); !w.HasCopy() {
			continue
		}
		arch, regs := w.Registers()
		for back, end := uint64(0), frame.Continue; end == frame.Continue; frames++ {
			pc := regs.Value[arch.ABI().PC]&r.items[i].Space.AddressMask - back
			m := r.items[i].Space.Map.Find(pc)
			if m == nil || m.Module == nil || m.Module.Binary() == nil {
				break
			}
			addr, _ := m.Module.Binary().File.Address(pc + m.Bias)
			if fde, _, ok := m.Module.Binary().FDE(addr); !ok || fde.Row(addr, &row) != nil {
				break
			}
			if end, back = row.Step(arch.ABI(), &regs, &w.Stack), 1; row.Signal {
				back = 0
			}
		}
	}
	return frames
}

func BenchmarkHotLoop(b *testing.B) {
	path, search := *loopRecording, module.Search{SymFS: *loopSymFS}
	if *loopVDSO != "" {
		search.VDSOs = []string{*loopVDSO}
	}
	if path == "" {
		program := testenv.Compile(b, "gcc", calltree.Generate(bigTree).Source(), testenv.Temp(b, "tree"), "-O2", "-pthread")
		path = testenv.Record(b, []string{"-F", "10000", "-m", "64M", "--call-graph", "dwarf"}, program, "0.7")
	}
	r := load(b, path, search)
	measure := func(b *testing.B, pass func() int) (perPass int) {
		b.ReportAllocs()
		for b.Loop() {
			perPass = pass()
		}
		b.ReportMetric(float64(b.Elapsed()/time.Nanosecond)/float64(b.N*perPass), "ns/frame")
		b.ReportMetric(float64(perPass)/float64(len(r.items)), "frames/sample")
		b.ReportMetric(float64(len(r.items)), "samples")
		return perPass
	}
	b.Run("warm", func(b *testing.B) {
		w := r.recording.NewWalker()
		r.walkAll(w)
		measure(b, func() int { return r.walkAll(w) })
	})
	b.Run("cold", func(b *testing.B) {
		frames := measure(b, func() int {
			r.session.Sites = walk.NewSites(r.session.Modules, walk.Auto, func(*module.Module) {})
			return r.walkAll(r.recording.NewWalker())
		})
		misses := 0
		for range r.session.Sites.All() {
			misses++
		}
		b.ReportMetric(100-100*float64(misses)/float64(frames), "%hits")
	})
	b.Run("no-cache", func(b *testing.B) {
		w := r.recording.NewWalker()
		measure(b, func() int { return r.walkUncached(w) })
	})
}

func TestWarmLoopDoesNotAllocate(t *testing.T) {
	paths, err := filepath.Glob("../testdata/*/*.data")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		r := load(t, path, module.Search{SymFS: "../testdata/root"})
		w := r.recording.NewWalker()
		if frames := r.walkAll(w); frames < len(r.items) {
			t.Errorf("%s: only %d frames in %d samples", path, frames, len(r.items))
		}
		if n := testing.AllocsPerRun(3, func() { r.walkAll(w) }); n > 0 {
			t.Errorf("%s: %v allocations in a warm pass", path, n)
		}
	}
}
