package walk

import "github.com/perfunwind/perfunwind/frame"

// Traits is what a site is to a walk, for those who study walks.
type Traits struct {
	Root      bool // main, or a thread's entry
	Main      bool
	Outermost bool // nothing lies beyond it
	Inferred  bool // no table describes it: its step is by instructions or by frame pointer
}

// Traits returns a site's traits.
func (s *Sites) Traits(id uint32) Traits {
	rule := &s.entryOf(id).Rule
	t := Traits{Root: rule.Marks&markRoot != 0, Outermost: rule.End() == frame.Root, Inferred: rule.Marks&(markDoubted|markChain) != 0}
	if t.Root {
		s.inspect(id, func(p *place) { t.Main = p.IsMain(p.addr) })
	}
	return t
}

// Shape says whether the frame pointer at a site points at that frame's own record.
func (w *Walker) Shape(id uint32) Shape { return w.quickShape(w.sites.entryOf(id)) }

// Strayed reports whether the last walk, which must have been tracked, ended
// on a return address that is not code. A kernel would have recorded it.
func (w *Walker) Strayed() bool {
	return len(w.Steps) > 0 && w.Core.SP != w.Steps[len(w.Steps)-1].Core.SP && w.Core.PC != 0
}

// FunctionOf returns a site that is the same for all calls in one function.
// An innermost frame stands only for itself: it may be in a prologue.
func (s *Sites) FunctionOf(id uint32) Site {
	site := s.At(id)
	s.inspect(id, func(p *place) {
		if f, ok := p.Function(p.addr); ok && p.kind == Return {
			site = Site{Module: site.Module, Offset: f.Start, Kind: Function}
		}
	})
	return site
}

// Describe says how the walk leaves a site: by which method, and by which rule.
func (s *Sites) Describe(id uint32) (method, rule string) {
	var d description
	if s.resolve(s.At(id), &d); d.end == frame.Continue {
		rule = d.row.Format(d.abi)
	}
	return d.source, rule
}
