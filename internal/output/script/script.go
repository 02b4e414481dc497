// Package script writes a profile's samples in time order, as the default text of "perf script".
package script

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/base/prefetch"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/output/parts"
	"github.com/perfunwind/perfunwind/perfdata"
)

// framesPerPart keeps a part within a CPU's cache until it is written.
const framesPerPart = 4 << 10

type encoder struct {
	*model.Profile
	order   []uint32 // the moments to write; nil for all, as they come
	threads []string // how each thread's samples start
	events  []string // how the first line of each series' samples ends
	frames  [][]byte // by location id
}

// Write writes a profile that has a timeline.
func Write(w io.Writer, p *model.Profile, jobs int) error {
	frames, err := frameLines(p, jobs)
	if err != nil {
		return err
	}
	e := &encoder{Profile: p, frames: frames}
	for _, t := range p.Threads {
		e.threads = append(e.threads, fmt.Sprintf("%s %5d ", command(t.Comm, t.TID), t.TID))
	}
	width := 0
	for _, s := range p.Series {
		width = max(width, len(s.Name))
	}
	for _, s := range p.Series {
		e.events = append(e.events, fmt.Sprintf(" %*s: \n", width, text.Plain(s.Name)))
	}
	n := p.Timeline.Len()
	if slices.ContainsFunc(p.Series, func(s model.Series) bool { return s.Derived }) {
		e.order = e.withWaits()
		n = len(e.order)
	}
	var out parts.List
	out.Split(n, max(framesPerPart/meanDepth(p), 1), e.samples)
	return out.Write(w, jobs)
}

// command keeps a sample's first line from being read as a comment or a frame.
func command(comm string, tid int32) string {
	name := text.Plain(cmp.Or(comm, fmt.Sprint(":", tid)))
	if strings.ContainsAny(name[:1], "# ") {
		return "_" + name[1:]
	}
	return name
}

func meanDepth(p *model.Profile) int {
	var frames, samples int64
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		n := max(s.Count, 1)
		frames += n * int64(len(p.Stacks.Frames(s)))
		samples += n
	}
	return int(frames/max(samples, 1)) + 1
}

// withWaits chooses and orders the moments of a profile that has waits. Those that come from
// switches are no samples to perf, and readers would add them to the rest, so they are written only alone.
func (e *encoder) withWaits() []uint32 {
	order := make([]uint32, 0, e.Timeline.Len())
	for i := range e.Timeline.Len() {
		if e.Stacks.At(int(e.Timeline.At(i).Stack)).Count > 0 || len(e.Series) == 1 {
			order = append(order, uint32(i))
		}
	}
	slices.SortStableFunc(order, func(a, b uint32) int {
		return cmp.Compare(e.time(e.Timeline.At(int(a))), e.time(e.Timeline.At(int(b))))
	})
	return order
}

// time returns the time that perf gives a moment, which for a wait is its end.
func (e *encoder) time(m model.Moment) uint64 {
	time := e.Timeline.Recorded(m.Time)
	if time < perfdata.FalseTimes && e.Series[e.Stacks.At(int(m.Stack)).Series].Derived {
		time += uint64(m.Weight)
	}
	return time
}

// moment returns the i-th moment to write.
func (e *encoder) moment(i int) model.Moment {
	if e.order != nil {
		i = int(e.order[i])
	}
	return e.Timeline.At(i)
}

// prefetch asks for the stacks of the samples after i, and then for their frames. In time order they are all over the table.
func (e *encoder) prefetch(i, end int) {
	const ahead, perLine = 4, 16
	stack := func(i int) *stacks.Stack { return e.Stacks.At(int(e.moment(min(i, end-1)).Stack)) }
	prefetch.Value(stack(i + 2*ahead))
	frames := e.Stacks.Frames(stack(i + ahead))
	for at := 0; at < min(len(frames), 3*perLine); at += perLine {
		prefetch.Value(&frames[at])
	}
}

func (e *encoder) samples(b []byte, from, to int) []byte {
	var locations []uint32
	for i := from; i < to; i++ {
		e.prefetch(i, to)
		m := e.moment(i)
		s := e.Stacks.At(int(m.Stack))
		b = append(b, e.threads[s.Thread]...)
		if m.CPU >= 0 {
			b = append(padded(append(b, '['), uint64(m.CPU), 10, "000"), "] "...)
		}
		time := e.time(m)
		b = append(padded(b, time/1e9, 10, "     "), '.')
		b = append(padded(b, time%1e9/1e3, 10, "000000"), ": "...)
		b = append(padded(b, uint64(m.Weight), 10, "          "), e.events[s.Series]...)
		locations = e.Stack(locations[:0], s)
		for _, id := range locations {
			b = append(b, e.frames[id]...)
		}
		b = append(b, '\n')
	}
	return b
}

// padded appends a number, after as much of the padding as makes it that wide.
func padded(b []byte, n uint64, base int, padding string) []byte {
	var room [20]byte
	digits := strconv.AppendUint(room[:0], n, base)
	return append(append(b, padding[min(len(digits), len(padding)):]...), digits...)
}
