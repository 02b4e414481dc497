package advice

import (
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/module"
	"github.com/perfunwind/perfunwind/internal/session"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/text"
)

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
