package advice

import (
	"math"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/symbolize"
)

// module adds a module's problems. ended has the paths of those that are blamed for an ending.
func (r *Report) module(use symbolize.Usage, named bool, ended map[string]bool) {
	m := use.Module
	notes := m.Notes()
	slices.SortFunc(notes, func(a, b find.Note) int { return strings.Compare(a.Detail, b.Detail) })
	for _, note := range notes {
		switch note.Trouble {
		case find.Unverified:
			r.Frames = append(r.Frames, problem(use.Samples, unverifiedRemedy(m),
				"unverified: neither a build id nor the samples show that %s is the file that ran", note.Detail))
		case find.Damaged:
			r.Frames = append(r.Frames, problem(use.Samples, "", "%s: %s", m.Path, note.Detail))
		}
	}
	if named && use.Unnamed > 0 {
		lack := m.Lacks()
		missing := lack == module.LacksFile || lack == module.LacksVDSO
		// A missing binary is reported where it ends stacks.
		if (lack != module.LacksNothing || m.IsOpaque()) && (!missing || !ended[text.Plain(m.Path)]) {
			r.Frames = append(r.Frames, r.unnamed(use))
		}
	}
	if m.RefusedVmlinux() && use.Unnamed == 0 {
		r.Frames = append(r.Frames, problem(use.Samples, rejected(m), "--vmlinux was not used"))
	}
}

// unnamed weighs frames without a name by what they hide. One at the root of every
// stack hides little, so the cost is the samples taken in them, or else their part of the stacks.
func (r *Report) unnamed(use symbolize.Usage) Problem {
	m, share := use.Module, int64(math.Ceil(use.UnnamedShare))
	if use.UnnamedLeaves >= share {
		return problem(use.UnnamedLeaves, namesRemedy(m), "frames without a name in %s, where these samples were taken", m.Path)
	}
	return problem(share, namesRemedy(m), "frames without a name in %s, as a share of all frames; %s of samples were taken in one",
		m.Path, text.Percent(use.UnnamedLeaves, r.Samples))
}
