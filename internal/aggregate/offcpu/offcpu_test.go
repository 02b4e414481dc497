package offcpu_test

import (
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/offcpu"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// play takes one thread through a script, a letter for each second from 1 on: a switch's sample,
// Blocked, Preempted, Resumed, eXited, or "." for nothing. The recording ends at 10 s.
func play(t *testing.T, script string, tail pipeline.Tail) (counted time.Duration, summary offcpu.Summary) {
	everything, err := filter.New(filter.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	waits := offcpu.New(everything, func(_ *offcpu.Stack, _ uint64, length time.Duration) { counted += length })
	kinds := map[rune]pipeline.Kind{'B': pipeline.Blocked, 'P': pipeline.Preempted, 'R': pipeline.Resumed, 'X': pipeline.Exited}
	for i, letter := range script {
		if letter == 's' {
			waits.Leaving(7, offcpu.Stack{Key: stacks.Key{End: frame.Root}, Frames: []uint32{1}})
		} else if letter != '.' {
			waits.Switch(&space.Thread{TID: 7}, kinds[letter], uint64(i+1)*1e9)
		}
	}
	tail.End = 10e9
	summary = waits.End(tail)
	return counted, summary
}

func TestWaits(t *testing.T) {
	all := pipeline.Tail{AllCPUs: true}
	for name, c := range map[string]struct {
		script       string
		tail         pipeline.Tail
		total, blind time.Duration // seconds
		open         int
	}{
		"a wait":                    {"sB..R", all, 3, 0, 0},
		"no sample":                 {".B..R", all, 3, 3, 0},
		"a sample serves once":      {"sBRB.R", all, 3, 2, 0},
		"preempted":                 {"sP..R", all, 0, 0, 0},
		"the switch in was lost":    {"sB.sBR", all, 1, 0, 0},
		"leaving after an exit":     {"XsB", all, 0, 0, 0},
		"a later thread has the id": {"X.....sBR", all, 1, 0, 0},
		"blocked at the end":        {"sB", all, 8, 0, 1},
		"it may have woken unseen":  {"sB", pipeline.Tail{}, 0, 0, 0},
		"its waking may be lost":    {"sB", pipeline.Tail{AllCPUs: true, Losses: []uint64{1e9, 6e9}}, 4, 0, 0},
	} {
		counted, got := play(t, c.script, c.tail)
		if counted != c.total*time.Second || got.Total != counted || got.Blind != c.blind*time.Second || len(got.Open) != c.open {
			t.Errorf("%s: counted %v, with the summary %+v; want %d s, %d s of them blind, and %d open", name, counted, got, c.total, c.blind, c.open)
		}
	}
}
