// Package walk turns a sample into a stack, choosing the best method for each frame.
// It is the only package under unwind that the rest of the program uses. The others have one job each:
//
//	sample    decodes a record into what a walk starts from
//	place     a site, and where that is in its binary
//	rules     a site to its rule: Go's tables, unwind tables, instructions
//	sites     an address to its site's id and cached rule
//	frames    the list that a walk builds
//	step      steps through a stack copy
//	chain     recorded chains and their repair, and the plain chain in a copy
//	jitframe  the callers of generated code
//	scan      guesses a caller
//	reach     what a call site can reach
//	shape     whether a frame has a record
package walk

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/unwind/chain"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// The terms in which a walk is asked for, and answers.
type (
	Input    = sample.Input
	Sample   = sample.Sample
	Method   = rules.Method
	Site     = place.Site
	SiteKind = place.Kind
	Frame    = frames.Frame
	Origin   = frames.Origin
	Cause    = shape.Cause
)

// Their values.
const (
	Auto   = rules.Auto
	Tables = rules.Tables
	Chain  = rules.Chain

	Return   = place.Return
	Exact    = place.Exact
	Function = place.Function

	Recorded   = frames.Recorded
	Unwound    = frames.Unwound
	Guessed    = frames.Guessed
	PassedOver = frames.PassedOver
	Skipped    = frames.Skipped

	NoFramePointers    = shape.NoFramePointers
	FramelessLeaf      = shape.FramelessLeaf
	PrologueOrEpilogue = shape.PrologueOrEpilogue
	SignalFrame        = shape.SignalFrame

	MissingCaller = sites.MissingCaller
)

// Sites is what all walkers share: the sites, and what has been found out about their code.
type Sites struct {
	*sites.Table
	graph   reach.Graph
	repairs chain.Repairs
	causes  shape.Causes
}

// NewSites returns an empty set of sites for walks by a method.
// firstHit is told of each module when its first site is added, and must not block.
func NewSites(modules *module.Set, method Method, firstHit func(*module.Module)) *Sites {
	return &Sites{Table: sites.NewTable(modules, method, firstHit)}
}

// Traits is what a site is to a walk, for those who study walks.
type Traits struct {
	Root      bool // main, or a thread's entry
	Main      bool
	Outermost bool // nothing lies beyond it
	Inferred  bool // no table describes it: its step is by instructions or by frame pointer
}

// Traits returns a site's traits.
func (s *Sites) Traits(id uint32) Traits {
	rule := &s.Entry(id).Rule
	t := Traits{
		Root:      rule.Marks&rules.Root != 0,
		Outermost: rule.End() == frame.Root,
		Inferred:  rule.Marks&(rules.Inferred|rules.ByChain) != 0,
	}
	if t.Root {
		s.At(id).Inspect(func(p *place.Place) { t.Main = p.IsMain(p.Addr) })
	}
	return t
}

// Cause says why a site has no frame record, given that it has none.
func (s *Sites) Cause(id uint32) Cause { return s.causes.Of(s.At(id), &s.Entry(id).Rule) }

// FunctionOf returns a site that is the same for all calls in one function.
// An innermost frame stands only for itself: it may be in a prologue.
func (s *Sites) FunctionOf(id uint32) Site {
	site := s.At(id)
	site.Inspect(func(p *place.Place) {
		if f, ok := p.Function(p.Addr); ok && p.Kind != Exact {
			site = Site{Module: p.Module, Offset: f.Start, Kind: Function}
		}
	})
	return site
}

// Describe says how a walk leaves a site: by which method, and by which rule.
func (s *Sites) Describe(id uint32) (method, rule string) {
	d := s.Description(id)
	return d.Source, d.Format()
}
