package tally

import (
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/internal/aggregate/offcpu"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/timeline"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/perfdata"
)

// addWait counts a wait that switches gave, or a part of one.
func (t *Tally) addWait(series uint16, stack *offcpu.Stack, start uint64, length time.Duration) {
	key := stack.Key
	key.Series = series
	id := t.id(key, stack.Frames, stacks.Hash(stack.Frames))
	t.Stacks.At(id).Weight += int64(length)
	if t.Timeline != nil && length > 0 {
		t.Timeline.Add(timeline.Moment{Time: start, Weight: int64(length), Stack: uint32(id), CPU: -1})
	}
}

// addMoment puts one of a sample's weights on the timeline.
func (t *Tally) addMoment(s *pipeline.Sample, stack int, weight uint64) {
	m := timeline.Moment{Time: s.Time, Weight: int64(weight), Stack: uint32(stack), CPU: s.CPU}
	if !s.Event.IsOffCPU() || s.Time >= perfdata.FalseTimes {
		t.Timeline.Add(m)
		return
	}
	// The sample ends a wait, and its weight is what the filter takes of that: the last parts before its time.
	var parts [][2]uint64
	for first, last := range t.filter.Parts(0, s.Time) {
		parts = append(parts, [2]uint64{first, last})
	}
	for _, part := range slices.Backward(parts) {
		length := min(part[1]-part[0], weight)
		m.Time = part[1] - length
		m.Weight = int64(length)
		t.Timeline.Add(m)
		weight -= length
		if weight == 0 {
			return
		}
	}
}
