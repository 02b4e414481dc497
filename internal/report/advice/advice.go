// Package advice says what is wrong with a profile, how many samples that costs, and what to do about it.
package advice

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Problem is something that cost a profile samples, frames or names. Its texts are safe to print.
type Problem struct {
	// Samples is how many it touches. It is 0 for a problem with a whole recording.
	Samples int64  `json:"samples"`
	What    string `json:"problem"`
	Remedy  string `json:"remedy,omitempty"`
}

// An Ending is the stacks that ended for one reason, in one binary where that matters.
type Ending struct {
	Reason  string `json:"reason"`
	Binary  string `json:"binary,omitempty"`
	Samples int64  `json:"samples"`
	Remedy  string `json:"remedy"`
	Example int64  `json:"example"` // the number of the first such sample
}

// A Report is the state of a profile. Each list has the worst first.
type Report struct {
	Samples, Complete, Guessed, Lost int64
	OffCPU                           time.Duration
	// Recording has the problems of whole recordings, lost samples first.
	Recording []Problem
	Endings   []Ending
	// Frames has the problems with names, files and skipped callers.
	Frames []Problem
}

// A Conversion is a profile and how it was made. Its binaries must still be open.
type Conversion struct {
	Profile      *model.Profile
	Sites        *walk.Sites
	FirstSamples []uint32 // by stack id
	Usage        []symbolize.Usage
	Recordings   []tally.Recording
	ServerErr    error // what went wrong with debuginfod

	Method   walk.Method
	Scanned  bool
	Stitched bool
	Named    bool // its frames were to get names
}

// Assess looks over a conversion.
func Assess(c *Conversion) *Report {
	r := new(Report)
	r.recordings(c)
	r.stacks(c)
	ended := map[string]bool{}
	for _, e := range r.Endings {
		ended[e.Binary] = true
	}
	for _, use := range c.Usage {
		switch {
		case use.Module.Path != walk.MissingCaller:
		case c.Stitched && copySize(c) > 0:
			r.Frames = append(r.Frames, problem(use.Samples, copyRemedy(c), "callers are missing in the middle of these stacks"))
		default:
			r.Frames = append(r.Frames, problem(use.Samples, skippedRemedy(c),
				"the frame-pointer chain skipped a caller that could not be restored"))
		}
	}
	for _, use := range c.Usage {
		r.module(use, c.Named, ended)
	}
	r.plainPython(c)
	slices.SortStableFunc(r.Frames, worstFirst)
	if r.Samples == 0 && c.Profile.Stacks.Len() == 0 {
		r.Recording = append(r.Recording, Problem{What: "the recording has no samples", Remedy: "record for longer, or with a higher -F"})
	}
	return r
}

func worstFirst(a, b Problem) int { return cmp.Compare(b.Samples, a.Samples) }

func problem(samples int64, remedy, format string, args ...any) Problem {
	return Problem{Samples: samples, What: text.Plain(fmt.Sprintf(format, args...)), Remedy: text.Plain(remedy)}
}

// Problems returns all problems in one list: those of whole recordings, and then the others, the worst first.
func (r *Report) Problems() []Problem {
	rest := slices.Clone(r.Frames)
	for _, e := range r.Endings {
		p := Problem{Samples: e.Samples, What: "incomplete: " + e.Reason, Remedy: e.Remedy}
		if e.Binary != "" {
			p.What += " (" + e.Binary + ")"
		}
		rest = append(rest, p)
	}
	slices.SortStableFunc(rest, worstFirst)
	return slices.Concat(r.Recording, rest)
}

// stacks counts the samples by how their stacks ended.
func (r *Report) stacks(c *Conversion) {
	// Endings go by path and not by module: many processes have a JIT module each, and one path can have held several files.
	type cause struct {
		end  frame.End
		path string
	}
	table := c.Profile.Stacks
	endings := map[cause]int{} // indexes into r.Endings
	for i := range table.Len() {
		stack := table.At(i)
		r.Samples += stack.Count
		if stack.Guess != 0 {
			r.Guessed += stack.Count
		}
		if stack.End == frame.Root {
			if stack.Guess == 0 {
				r.Complete += stack.Count
			}
			continue
		}
		var blamed *module.Module
		why := cause{end: stack.End}
		if frames := table.Frames(stack); len(frames) > 0 && blamesBinary(why.end) {
			blamed = c.Sites.At(frames[len(frames)-1]).Module
			why.path = blamed.Path
		}
		at, seen := endings[why]
		if !seen {
			at = len(r.Endings)
			endings[why] = at
			r.Endings = append(r.Endings, Ending{
				Reason: why.end.String(), Binary: text.Plain(why.path), Example: int64(c.FirstSamples[i]),
				Remedy: text.Plain(remedy(c, why.end, blamed)),
			})
		}
		r.Endings[at].Samples += stack.Count
	}
	r.Endings = slices.DeleteFunc(r.Endings, func(e Ending) bool { return e.Samples == 0 }) // only waits ended so
	slices.SortStableFunc(r.Endings, func(a, b Ending) int { return cmp.Compare(b.Samples, a.Samples) })
}
