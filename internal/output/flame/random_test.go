package flame

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/fold/foldtest"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// An event is a sample, or in series 1 a wait.
type event struct {
	stacks.Key
	time, weight int64
	names        []string
}

const (
	randomNames = "abcdefgh"
	millisecond = int64(1e6)
)

// writeRandomCase writes a page of random events, and the table that it should show for some addresses.
func writeRandomCase(t *testing.T, dir string) {
	rng := rand.New(rand.NewPCG(1, 2))
	p := foldtest.New(model.Series{Name: "samples"}, model.Series{Name: "waits", Derived: true})
	// The unit has the page print every digit.
	p.Columns = []model.Column{{Unit: "count", Weights: true, Factors: []int8{1, 0}}, {Unit: "count", Weights: true, Factors: []int8{0, 1}}}
	p.Threads = []*space.Thread{{PID: 1, TID: 1}, {PID: 2, TID: 2}}
	p.Timeline = new(model.Timeline)
	events := make([]event, 3000)
	for i := range events {
		e := &events[i]
		e.Key = stacks.Key{Thread: rng.Uint32N(2), Series: uint16(rng.IntN(2))}
		e.time = rng.Int64N(1000 * millisecond)
		e.weight = 1 + rng.Int64N(1<<rng.IntN(29))
		for range 1 + rng.IntN(5) {
			e.names = append(e.names, string(randomNames[rng.IntN(len(randomNames))]))
		}
		frames := e.names
		if rng.IntN(3) == 0 {
			frames = []string{strings.Join(frames, "|")}
		}
		p.Timeline.Add(model.Moment{Time: uint64(e.time), Weight: e.weight, Stack: uint32(i)})
		foldtest.Add(p, e.Key, 1, e.weight, frames...)
	}
	p.Timeline.Cover(0, uint64(1500*millisecond)) // in buckets of 1 ms
	p.Timeline.Finish()

	var cases []map[string]any
	for range 12 {
		key := stacks.Key{Thread: rng.Uint32N(2), Series: uint16(rng.IntN(2))}
		from := rng.Int64N(800)
		to := from + 20 + rng.Int64N(600)
		cases = append(cases, map[string]any{
			"hash": fmt.Sprintf("sort=name&event=%d&thread=t%d&time=%g-%g", key.Series, key.Thread, float64(from)/1000, float64(to)/1000),
			"rows": tableOf(events, key, from*millisecond, to*millisecond),
		})
	}
	want, err := json.Marshal(cases)
	err = errors.Join(err, os.WriteFile(filepath.Join(dir, "random.json"), want, 0o644),
		os.WriteFile(filepath.Join(dir, "random.html"), written(t, p), 0o644))
	if err != nil {
		t.Fatal(err)
	}
}

// tableOf returns "self|total|name" for each function, straight from the events.
func tableOf(events []event, key stacks.Key, from, to int64) []string {
	var rows []string
	for _, name := range strings.Split(randomNames, "") {
		var self, total int64
		for _, e := range events {
			if e.Key != key || !slices.Contains(e.names, name) {
				continue
			}
			var weight int64
			if e.Series == 1 {
				weight = max(min(to, e.time+e.weight)-max(from, e.time), 0)
			} else if from <= e.time && e.time < to {
				weight = e.weight
			}
			total += weight
			if e.names[len(e.names)-1] == name {
				self += weight
			}
		}
		if total > 0 {
			rows = append(rows, fmt.Sprintf("%d|%d|%s", self, total, name))
		}
	}
	return rows
}
