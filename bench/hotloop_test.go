//go:build linux

package main

import (
	"flag"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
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
	modules *module.Set
	kernel  frame.Arch
	inputs  []walk.Input
}

func load(tb testing.TB, path string, search find.Search) *replayer {
	reader, err := perfdata.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(reader.Close)
	r := &replayer{modules: module.NewSet(tb.Context(), search), kernel: reader.Arch()}
	tb.Cleanup(r.modules.Close)
	tracker := space.NewTracker(r.modules.Recording(reader, find.Origin{}), new(space.Threads), r.modules.Opaque("[kernel]"))
	for record := reader.Next(); record != nil && len(r.inputs) < loopSamples; record = reader.Next() {
		tracker.Apply(record)
		if record.Type == perfdata.RecordSample {
			_, addresses := tracker.Thread(record.PID, record.TID)
			r.inputs = append(r.inputs, walk.Input{Record: *record, Space: addresses, Kernel: tracker.Kernel()})
		}
	}
	return r
}

// newWalker returns a walker whose sites are still to be met.
func (r *replayer) newWalker() (*walk.Walker, *walk.Sites) {
	sites := walk.NewSites(r.modules, walk.Auto, func(*module.Module) {})
	return walk.New(sites, r.kernel, walk.Options{NoKernel: true}), sites
}

// walkAll walks every sample as a conversion does, decoding and mapping lookups included, and counts the frames.
func (r *replayer) walkAll(w *walk.Walker) (frames int) {
	for _, s := range w.Samples(len(r.inputs), func(i int) *walk.Input { return &r.inputs[i] }) {
		frames += len(w.Walk(s).Sites)
	}
	return frames
}

// walkUncached is the textbook walk: each frame looks up its entry and evaluates it.
func (r *replayer) walkUncached(w *walk.Walker) (frames int) {
	var row dwarfunwind.Row
	for i := range r.inputs {
		s := w.Decode(&r.inputs[i])
		if !s.HasCopy {
			continue
		}
		arch, regs := s.Registers()
		for back, end := uint64(0), frame.Continue; end == frame.Continue; frames++ {
			pc := regs.Value[arch.ABI().PC]&s.Input.Space.AddressMask - back
			m := s.Input.Space.Map.Find(pc)
			if m == nil || m.Module == nil || m.Module.Binary() == nil {
				break
			}
			addr, _ := m.Module.Binary().File.Address(pc + m.Bias)
			if fde, _, ok := m.Module.Binary().FDE(addr); !ok || fde.Row(addr, &row) != nil {
				break
			}
			end = row.Step(arch.ABI(), &regs, &s.Copy)
			back = 1
			if row.Signal {
				back = 0
			}
		}
	}
	return frames
}

func BenchmarkHotLoop(b *testing.B) {
	path, search := *loopRecording, find.Search{SymFS: *loopSymFS}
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
		fastest := time.Duration(math.MaxInt64) // which a busy machine disturbs least
		for b.Loop() {
			start := time.Now()
			perPass = pass()
			fastest = min(fastest, time.Since(start))
		}
		b.ReportMetric(float64(fastest)/float64(perPass), "best-ns/frame")
		b.ReportMetric(float64(b.Elapsed()/time.Nanosecond)/float64(b.N*perPass), "ns/frame")
		b.ReportMetric(float64(perPass)/float64(len(r.inputs)), "frames/sample")
		b.ReportMetric(float64(len(r.inputs)), "samples")
		return perPass
	}
	b.Run("warm", func(b *testing.B) {
		w, _ := r.newWalker()
		r.walkAll(w)
		measure(b, func() int { return r.walkAll(w) })
	})
	b.Run("cold", func(b *testing.B) {
		var sites *walk.Sites
		frames := measure(b, func() int {
			var w *walk.Walker
			w, sites = r.newWalker()
			return r.walkAll(w)
		})
		misses := 0
		for range sites.All() {
			misses++
		}
		b.ReportMetric(100-100*float64(misses)/float64(frames), "%hits")
	})
	b.Run("no-cache", func(b *testing.B) {
		w, _ := r.newWalker()
		measure(b, func() int { return r.walkUncached(w) })
	})
}

func TestWarmLoopDoesNotAllocate(t *testing.T) {
	paths, err := filepath.Glob("../testdata/*/*.data")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		r := load(t, path, find.Search{SymFS: "../testdata/root"})
		w, _ := r.newWalker()
		if frames := r.walkAll(w); frames < len(r.inputs) {
			t.Errorf("%s: only %d frames in %d samples", path, frames, len(r.inputs))
		}
		if n := testing.AllocsPerRun(3, func() { r.walkAll(w) }); n > 0 {
			t.Errorf("%s: %v allocations in a warm pass", path, n)
		}
	}
}
