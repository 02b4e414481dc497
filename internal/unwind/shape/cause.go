package shape

import (
	"sync"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// Cause is why a frame breaks a frame-pointer chain.
type Cause uint8

// The causes.
const (
	UnknownCause Cause = iota
	NoFramePointers
	FramelessLeaf
	PrologueOrEpilogue
	SignalFrame
	NumCauses
)

// String describes the cause.
func (c Cause) String() string {
	return [NumCauses]string{
		"no code to tell by", "built without frame pointers", "frameless leaf", "prologue or epilogue", "signal frame",
	}[c]
}

// Causes finds causes. Goroutines share one. The zero value is ready to use.
type Causes struct{ byFunction sync.Map }

// Of says why a site has no frame record, given that it has none.
func (c *Causes) Of(site place.Site, rule *dwarfunwind.Rule) Cause {
	if rule.Signal() {
		return SignalFrame
	}
	cause := UnknownCause
	site.Inspect(func(p *place.Place) { cause = c.at(p) })
	return cause
}

func (c *Causes) at(p *place.Place) Cause {
	if p.Kind == place.Return {
		return NoFramePointers
	}
	// For an innermost frame the answer is its function's, and slow to find.
	fde, _, described := p.FDE(p.Addr)
	f := place.Range{Binary: p.Binary, Start: fde.Start | p.Mode(), End: fde.End}
	if !described {
		var bounded bool
		f, bounded = p.Range()
		if !bounded {
			return UnknownCause
		}
	}
	if known, ok := c.byFunction.Load(f); ok {
		return known.(Cause)
	}
	var builds bool
	if described && p.Go == nil && p.CPU.CFAFollowsFP {
		builds = mayBuildRecord(p, &fde)
	} else {
		_, builds = p.Code.Prologue(f.Start, f.End)
	}
	cause := FramelessLeaf
	if builds {
		cause = PrologueOrEpilogue
	} else if place.HasCall(&p.Code, f.Start, f.End) {
		cause = NoFramePointers
	}
	c.byFunction.Store(f, cause)
	return cause
}
