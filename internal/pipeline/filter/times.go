package filter

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A moment is a time on perf's clock, or after a recording's first sample.
type moment struct {
	nanoseconds uint64
	relative    bool
}

func (m moment) after(start uint64) uint64 {
	if !m.relative {
		return m.nanoseconds
	}
	return start + min(m.nanoseconds, math.MaxUint64-start)
}

// A stretch is a span of time as it was written.
type stretch struct{ from, to moment }

// parseTimes reads ranges of seconds such as "12.5,13 +20,": either end of each may be left out.
func parseTimes(list string) ([]stretch, error) {
	var out []stretch
	for word := range strings.FieldsSeq(list) {
		first, last, _ := strings.Cut(word, ",")
		from, err1 := parseMoment(first, 0)
		to, err2 := parseMoment(last, math.MaxUint64)
		if err1 != nil || err2 != nil || from.relative == to.relative && from.nanoseconds > to.nanoseconds {
			return nil, fmt.Errorf("%q is not START,STOP in seconds as perf script prints them, "+
				"seconds from the start such as +6,+7, or a share such as 0%%-10%%", word)
		}
		out = append(out, stretch{from, to})
	}
	return out, nil
}

// parseMoment is exact to the nanosecond, which a float is not for a machine that has been up for months.
func parseMoment(text string, absent uint64) (moment, error) {
	if text == "" {
		return moment{nanoseconds: absent}, nil
	}
	text, relative := strings.CutPrefix(text, "+")
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) > 9 || whole+fraction == "" {
		return moment{}, errors.New("not a whole number of nanoseconds")
	}
	nanoseconds, err := strconv.ParseUint(whole+fraction+strings.Repeat("0", 9-len(fraction)), 10, 64)
	return moment{nanoseconds, relative}, err
}

// NeedsStart reports whether SetStart must be called for each recording.
func (f *Filter) NeedsStart() bool { return strings.Contains(f.spec.Time, "+") && f.stretches != nil }

// SetStart gives the time of a recording's first sample, from which relative times count.
func (f *Filter) SetStart(start uint64) {
	f.start = start
	f.times = nil
	for _, s := range f.stretches {
		f.times = append(f.times, span{s.from.after(start), s.to.after(start)})
	}
	f.times.sort()
}
