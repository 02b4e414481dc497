package filter

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A span is a range that includes both its ends.
type span struct{ first, last uint64 }

type spans []span

// has reports whether v is in one of the spans. No spans at all stand for everything.
func (s spans) has(v uint64) bool {
	for _, r := range s {
		if v >= r.first && v <= r.last {
			return true
		}
	}
	return s == nil
}

func (s spans) sort() {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.first, b.first) })
}

// words splits a list at its commas.
func words(list string) []string {
	var out []string
	for word := range strings.SplitSeq(list, ",") {
		if word := strings.TrimSpace(word); word != "" {
			out = append(out, word)
		}
	}
	return out
}

// parseNumbers reads a list such as "0,2-5".
func parseNumbers(list string) (spans, error) {
	var out spans
	for _, word := range words(list) {
		from, to, isRange := strings.Cut(word, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 31)
		last, err2 := strconv.ParseUint(to, 10, 31)
		if err1 != nil || err2 != nil || first > last {
			return nil, fmt.Errorf("%q is not a number or a range such as 2-5", word)
		}
		out = append(out, span{first, last})
	}
	return out, nil
}

// A share is a part of a recording, each end from 0 to 1.
type share struct{ from, to float64 }

// parseShares reads a list such as "10%/2,50%-75%". The first is the second slice of 10%; "10%" alone is the first.
func parseShares(list string) ([]share, error) {
	percent := func(text string) float64 {
		digits, ok := strings.CutSuffix(text, "%")
		v, err := strconv.ParseFloat(digits, 64)
		if !ok || err != nil {
			return math.NaN()
		}
		return v / 100
	}
	var out []share
	for _, word := range words(strings.ReplaceAll(list, " ", ",")) {
		s := share{0, percent(word)}
		if from, to, ok := strings.Cut(word, "-"); ok {
			s = share{percent(from), percent(to)}
		} else if size, index, ok := strings.Cut(word, "/"); ok {
			n, _ := strconv.Atoi(index)
			s = share{percent(size) * float64(n-1), percent(size) * float64(n)}
		}
		const slack = 1e-9 // 10%/10 can come out just above 1
		if ok := s.from >= 0 && s.from < s.to && s.to <= 1+slack; !ok {
			return nil, fmt.Errorf("%q is not a share of the recording such as 0%%-10%% or 10%%/2", word)
		}
		out = append(out, s)
	}
	return out, nil
}

// of returns the times of a share. As in perf, its end is left out unless it is the recording's.
func (s share) of(first, last uint64) span {
	at := func(part float64) uint64 { return min(first+uint64(math.Round(part*float64(last-first))), last) }
	r := span{at(s.from), at(s.to)}
	if r.last > r.first && r.last != last {
		r.last--
	}
	return r
}
