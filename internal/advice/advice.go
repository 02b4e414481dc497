// Package advice says what is wrong with a profile, how many samples that costs, and what to do about it.
package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/module"
	"github.com/perfunwind/perfunwind/internal/session"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/tally"
	"github.com/perfunwind/perfunwind/internal/text"
	"github.com/perfunwind/perfunwind/internal/walk"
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
	// Recording has the problems of whole recordings, lost samples first.
	Recording []Problem
	Endings   []Ending
	// Frames has the problems with names, files and skipped callers.
	Frames []Problem
}

// Assess looks over a session's stacks. named says whether their frames were to get names.
func Assess(s *session.Session, t *tally.Tally, usage []symbolize.Usage, named bool) *Report {
	r := new(Report)
	r.recordings(s)
	r.stacks(s, t, usage)
	for _, use := range usage {
		r.module(s, use, named)
	}
	slices.SortStableFunc(r.Frames, worstFirst)
	if r.Samples == 0 && t.Stacks.Len() == 0 {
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

func (r *Report) recordings(s *session.Session) {
	for _, rec := range s.Recordings {
		r.Lost += int64(rec.Lost())
		for _, damage := range rec.Reader.Damage() {
			r.Recording = append(r.Recording, problem(0, "", "%s: %v", rec.Name, damage))
		}
		if late := rec.Reader.Overtaken(); late > 0 {
			r.Recording = append(r.Recording, problem(0, "record with a smaller -m, or to a file without -z",
				"%s: too much was out of order to hold, so samples missed %s of mappings and threads", rec.Name, text.Count(late, "record")))
		}
		if 100*rec.BlindWaits > rec.Waits {
			r.Recording = append(r.Recording, problem(0, "record with -e context-switches/period=1/, or sched:sched_switch without -F or -c",
				"%s of the waits off the CPU have no stack", text.Percent(rec.BlindWaits, rec.Waits)))
		}
		if amdPrecise(rec) {
			r.Recording = append(r.Recording, problem(0, "record with -e cycles, without :p",
				"AMD's precise sampling takes the address and the stack at different moments, so stacks can be wrong"))
		}
	}
	if r.Lost > 0 {
		r.Recording = slices.Insert(r.Recording, 0, problem(0, "record with a larger -m, a lower -F, a smaller stack copy, or -z",
			"perf lost %s", text.Count(r.Lost, "sample")))
	}
	if client := s.Search.Debuginfod; client != nil && client.Err() != nil {
		for line := range strings.SplitSeq(client.Err().Error(), "\n") {
			r.Recording = append(r.Recording, problem(0, "check DEBUGINFOD_URLS", "%s", line))
		}
	}
}

func (r *Report) stacks(s *session.Session, t *tally.Tally, usage []symbolize.Usage) {
	// Endings go by path and not by module: many processes have a JIT module each, and one path can have held several files.
	type cause struct {
		end  frame.End
		path string
	}
	table, endings := &t.Stacks, map[cause]int{} // indexes into r.Endings
	for i := range table.Len() {
		stack := table.At(i)
		if r.Samples += stack.Count; stack.Guess != 0 {
			r.Guessed += stack.Count
		}
		if stack.End == frame.Root {
			if stack.Guess == 0 {
				r.Complete += stack.Count
			}
			continue
		}
		var blamed *module.Module
		c := cause{end: stack.End}
		if frames := table.Frames(stack); len(frames) > 0 && blamesBinary(c.end) {
			blamed = s.Sites.At(frames[len(frames)-1]).Module
			c.path = blamed.Path
		}
		at, seen := endings[c]
		if !seen {
			at, endings[c] = len(r.Endings), len(r.Endings)
			r.Endings = append(r.Endings, Ending{
				Reason: c.end.String(), Binary: text.Plain(c.path), Example: int64(t.FirstSamples[i]),
				Remedy: text.Plain(remedy(s, c.end, blamed)),
			})
		}
		r.Endings[at].Samples += stack.Count
	}
	r.Endings = slices.DeleteFunc(r.Endings, func(e Ending) bool { return e.Samples == 0 }) // only waits ended so
	slices.SortStableFunc(r.Endings, func(a, b Ending) int { return cmp.Compare(b.Samples, a.Samples) })

	for _, use := range usage {
		if use.Module.Path == walk.MissingCaller {
			r.Frames = append(r.Frames, problem(use.Samples, "record with --call-graph dwarf",
				"the frame-pointer chain skipped a caller that could not be restored"))
		}
	}
}

func (r *Report) module(s *session.Session, use symbolize.Usage, named bool) {
	m := use.Module
	notes := m.Notes()
	slices.SortFunc(notes, func(a, b module.Note) int { return strings.Compare(a.Detail, b.Detail) })
	for _, note := range notes {
		switch note.Trouble {
		case module.Unverified:
			r.Frames = append(r.Frames, problem(use.Samples, "record with --buildid-mmap",
				"unverified: the recording has no build id for %s", note.Detail))
		case module.Damaged:
			r.Frames = append(r.Frames, problem(use.Samples, "", "%s: %s", m.Path, note.Detail))
		}
	}
	if b := m.Binary(); b != nil && (m.Kind == module.VDSO || named && use.Unnamed > 0 && m.Kind == module.File && b.DebugFile() != nil) {
		return // there are no more names to be had
	}
	// A missing binary is reported where it ends stacks.
	if missing := (m.Kind == module.File || m.Kind == module.VDSO) && m.Binary() == nil; named && use.Unnamed > 0 &&
		(!missing || !slices.ContainsFunc(r.Endings, func(e Ending) bool { return e.Binary == text.Plain(m.Path) })) {
		r.Frames = append(r.Frames, problem(use.Unnamed, namesRemedy(m), "frames without a name in %s", m.Path))
	}
	if path := s.Search.Vmlinux; m.Kind == module.Kernel && path != "" && m.Binary() == nil && use.Unnamed == 0 {
		r.Frames = append(r.Frames, problem(use.Samples, rejected(m), "--vmlinux was not used"))
	}
}
