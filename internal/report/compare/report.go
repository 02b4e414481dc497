package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/verify"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Report is the outcome of a comparison. Each list has the worst first.
type Report struct {
	Samples   int64     `json:"samples"`
	Classes   Classes   `json:"classes"`
	Binaries  []Binary  `json:"binaries"`
	Functions []Culprit `json:"functions"`
	Changes   []Change  `json:"changes"`
	Examples  []Example `json:"examples"`
	Verdict   []string  `json:"verdict"`
}

// Classes counts samples by how their two walks compare. They add up to all samples.
type Classes struct {
	Same       int64 `json:"same"`
	FPSkipped  int64 `json:"fp_skipped"`
	FPShort    int64 `json:"fp_short"`
	FPDiverged int64 `json:"fp_astray"`
	DWARFShort int64 `json:"dwarf_short"`
	Unknown    int64 `json:"unknown"`
}

// A Binary is the samples blamed on one binary.
type Binary struct {
	Path    string           `json:"path"`
	Samples int64            `json:"samples"`
	Causes  map[string]int64 `json:"causes"`

	module *module.Module
}

// A Culprit is the samples whose chain broke in one function, for one cause.
type Culprit struct {
	Function string `json:"function"`
	Binary   string `json:"binary"`
	Cause    string `json:"cause"`
	Samples  int64  `json:"samples"`

	first *blame
}

// A Change is how many samples have a function on their stack, by each method.
type Change struct {
	Function string `json:"function"`
	FP       int64  `json:"fp"`
	DWARF    int64  `json:"dwarf"`
}

// An Example is one sample's two stacks, the innermost frame first.
type Example struct {
	Class    string   `json:"class"`
	Function string   `json:"function"`
	Cause    string   `json:"cause"`
	FP       []string `json:"fp"`
	DWARF    []string `json:"dwarf"`
}

// How many of each the report keeps.
const (
	maxFunctions = 100
	maxChanges   = 100
	maxExamples  = 3
)

var classKeys = [numClasses]string{"same", "fp_skipped", "fp_short", "fp_astray", "dwarf_short", "unknown"}

// Report sums up the comparison, given the profile of its stacks and what the check of their files found.
func (c *Comparison) Report(p *model.Profile, files verify.Result, recorded frame.Arch) *Report {
	n, blames := c.sum(files.Refused)
	r := &Report{
		Classes:  Classes{n[same], n[fpSkipped], n[fpShort], n[fpDiverged], n[dwarfShort], n[unknown]},
		Binaries: []Binary{}, Functions: []Culprit{}, Changes: changes(p), Examples: []Example{},
	}
	for _, count := range n {
		r.Samples += count
	}
	r.addBlames(blames, p, c.sites)
	for _, culprit := range r.Functions {
		similar := func(e Example) bool { return e.Cause == culprit.Cause && e.Class == classKeys[culprit.first.class] }
		if len(r.Examples) < maxExamples && !slices.ContainsFunc(r.Examples, similar) {
			r.Examples = append(r.Examples, Example{
				Class: classKeys[culprit.first.class], Function: culprit.Function, Cause: culprit.Cause,
				FP: userFrames(p, culprit.first.example[seriesFP]), DWARF: userFrames(p, culprit.first.example[seriesDWARF]),
			})
		}
	}
	r.Functions = r.Functions[:min(len(r.Functions), maxFunctions)]
	r.Verdict = r.verdict(arch.Of(recorded))
	return r
}

func (r *Report) addBlames(blames []*blame, p *model.Profile, sites *walk.Sites) {
	binaries, functions := map[string]int{}, map[Culprit]int{}
	for _, b := range blames {
		m := sites.At(b.site).Module
		i, known := binaries[m.Path]
		if !known {
			i = len(r.Binaries)
			binaries[m.Path] = i
			r.Binaries = append(r.Binaries, Binary{Path: m.Path, Causes: map[string]int64{}, module: m})
		}
		r.Binaries[i].Samples += b.samples
		r.Binaries[i].Causes[b.cause.String()] += b.samples

		key := Culprit{Function: m.Name(), Binary: m.Path, Cause: b.cause.String()}
		if location := p.SiteLocations[b.site]; location != 0 {
			names := p.FrameNames(location)
			key.Function = names[len(names)-1]
		}
		i, known = functions[key]
		if !known {
			i = len(r.Functions)
			functions[key] = i
			key.first = b
			r.Functions = append(r.Functions, key)
		}
		r.Functions[i].Samples += b.samples
		if b.samples > r.Functions[i].first.samples {
			r.Functions[i].first = b
		}
	}
	slices.SortStableFunc(r.Binaries, func(a, b Binary) int { return cmp.Compare(b.Samples, a.Samples) })
	slices.SortStableFunc(r.Functions, func(a, b Culprit) int { return cmp.Compare(b.Samples, a.Samples) })
}

// userFrames returns the names of a stack's functions, without inlined calls, which would hide the difference.
func userFrames(p *model.Profile, s *stacks.Stack) (names []string) {
	for _, id := range p.Stack(nil, s) {
		if mapping := p.Locations[id-1].Mapping; mapping == 0 || !p.Mappings[mapping-1].Kernel {
			all := p.FrameNames(id)
			names = append(names, all[len(all)-1])
		}
	}
	return names
}

// changes finds the functions whose cumulative cost differs most.
func changes(p *model.Profile) []Change {
	type tally struct {
		counts [2]int64
		stack  int // the last that was counted, plus one
	}
	var (
		all    []Change
		byName = map[string]uint32{}
		nameOf = make([]uint32, len(p.Functions))
	)
	for i, f := range p.Functions {
		id, known := byName[f.Name]
		if !known {
			id = uint32(len(all))
			all = append(all, Change{Function: f.Name})
			byName[f.Name] = id
		}
		nameOf[i] = id
	}
	tallies := make([]tally, len(all))
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		for _, site := range p.Stacks.Frames(s) {
			id := p.SiteLocations[site]
			if id == 0 {
				continue
			}
			for _, line := range p.LinesOf(&p.Locations[id-1]) {
				if t := &tallies[nameOf[line.Function-1]]; t.stack <= i {
					t.stack = i + 1
					t.counts[s.Series] += s.Count
				}
			}
		}
	}
	changed := []Change{}
	for i, t := range tallies {
		if t.counts[seriesFP] != t.counts[seriesDWARF] {
			changed = append(changed, Change{all[i].Function, t.counts[seriesFP], t.counts[seriesDWARF]})
		}
	}
	size := func(c Change) int64 { return max(c.FP-c.DWARF, c.DWARF-c.FP) }
	slices.SortFunc(changed, func(a, b Change) int {
		return cmp.Or(cmp.Compare(size(b), size(a)), strings.Compare(a.Function, b.Function))
	})
	return changed[:min(len(changed), maxChanges)]
}

// verdict answers: can I switch to frame pointers, and what must I rebuild first?
func (r *Report) verdict(cpu *arch.CPU) []string {
	c := r.Classes
	judged, wrong := r.Samples-c.Unknown, c.FPSkipped+c.FPShort+c.FPDiverged
	matters := func(n int64) bool { return n > 0 && 100*n >= judged }
	share := func(n int64) string { return text.Percent(n, judged) }
	if judged == 0 {
		return []string{"No sample could be judged: see perfunwind inspect."}
	}
	lines := []string{fmt.Sprintf("Frame pointers get %s of stacks wrong.", share(wrong))}
	if !matters(wrong) {
		lines[0] += " You can switch to --call-graph fp."
	}

	var rebuild, withLeaves []string
	var leaves, unavoidable int64
	for _, b := range r.Binaries {
		// Only code that makes calls shows how it was built. Its leaves come with it.
		if n := b.Causes[walk.NoFramePointers.String()]; n > 0 && matters(b.Samples) && 20*n >= b.Samples {
			rebuild = append(rebuild, fmt.Sprintf("%s (%s)", b.module.Name(), share(b.Samples)))
			continue
		}
		n := b.Causes[walk.FramelessLeaf.String()]
		if file := b.module.Binary(); file != nil && file.Go != nil {
			unavoidable += n
		} else if n > 0 {
			leaves += n
			withLeaves = append(withLeaves, b.module.Name())
		}
		unavoidable += b.Causes[walk.PrologueOrEpilogue.String()] + b.Causes[walk.SignalFrame.String()]
	}
	flags := cpu.FramePointerFlags
	if len(rebuild) > 0 {
		lines = append(lines, fmt.Sprintf("Rebuild %s with %s (Rust: -C force-frame-pointers=yes).", text.Some(rebuild, 6), flags))
	}
	if cpu.MixedLayouts {
		lines = append(lines, "These figures are for each binary's own frame layout. The kernel follows only that of "+flags+".")
	}
	if matters(leaves) {
		lines = append(lines, fmt.Sprintf("In %s a leaf with no frame hides its caller (%s). Building with %s helps, "+
			"except in assembly and in GCC's leaves that use no stack.", share(leaves), text.Some(withLeaves, 3), flags))
	}
	if matters(unavoidable) {
		lines = append(lines, fmt.Sprintf("No flag mends the %s in prologues, epilogues, signal frames or Go's leaves.", share(unavoidable)))
	}
	if matters(c.FPSkipped) {
		lines = append(lines, "In a --call-graph fp recording, perfunwind restores most skipped callers and marks the rest.")
	}
	if matters(c.DWARFShort) {
		lines = append(lines, fmt.Sprintf("In %s it is DWARF that ends early, and frame pointers are right as far as can be seen.", share(c.DWARFShort)))
	}
	return lines
}
