package calltree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

// A Stack is a list of function names, leaf first, and its number of samples.
type Stack struct {
	Frames []string
	Count  int64
}

// Root returns the outermost frame, or "" if there is none.
func (s Stack) Root() string {
	if len(s.Frames) == 0 {
		return ""
	}
	return s.Frames[len(s.Frames)-1]
}

// Stacks is a profile reduced to names. A stack may occur more than once.
type Stacks []Stack

// FromProfile returns p's stacks, with the samples of all events added up.
// Inlined calls are frames like any other, and a frame with no name is "?".
func FromProfile(p *profile.Profile) Stacks {
	stacks := make(Stacks, len(p.Sample))
	for i, sample := range p.Sample {
		s := &stacks[i]
		for column, kind := range p.SampleType {
			if kind.Type == "samples" || strings.HasSuffix(kind.Type, "_samples") {
				s.Count += sample.Value[column]
			}
		}
		for _, location := range sample.Location {
			if len(location.Line) == 0 {
				s.Frames = append(s.Frames, "?")
			}
			for _, line := range location.Line {
				s.Frames = append(s.Frames, line.Function.Name)
			}
		}
	}
	return stacks
}

// ParseFolded reads lines of the form "root;caller;leaf 12".
func ParseFolded(text string) (Stacks, error) {
	var stacks Stacks
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		space := strings.LastIndexByte(line, ' ')
		count, err := strconv.ParseInt(line[space+1:], 10, 64)
		if err != nil || space < 0 {
			return nil, fmt.Errorf("no count in folded stack %q", line)
		}
		frames := strings.Split(line[:space], ";")
		slices.Reverse(frames)
		stacks = append(stacks, Stack{frames, count})
	}
	return stacks, nil
}

// Samples returns the sum of the counts.
func (stacks Stacks) Samples() int64 {
	var n int64
	for _, s := range stacks {
		n += s.Count
	}
	return n
}

// Where returns the stacks that keep accepts.
func (stacks Stacks) Where(keep func(Stack) bool) Stacks {
	return slices.DeleteFunc(slices.Clone(stacks), func(s Stack) bool { return !keep(s) })
}

// String lists the few commonest stacks, for a test's failure message.
func (stacks Stacks) String() string {
	sorted := slices.SortedStableFunc(slices.Values(stacks), func(a, b Stack) int { return cmp.Compare(b.Count, a.Count) })
	var b strings.Builder
	for _, s := range sorted[:min(len(sorted), 5)] {
		fmt.Fprintf(&b, "%6d %s\n", s.Count, strings.Join(s.Frames, " < "))
	}
	return b.String()
}
