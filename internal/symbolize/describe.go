package symbolize

import (
	"fmt"

	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Frame is one site, as a person reads it.
type Frame struct {
	// Function is what a profile calls the function that holds the code, whatever was inlined there.
	Function string
	// Address is in the binary. In kernel code it is relative, as in a profile.
	Address uint64
	// Offset is from the function's start. Size is the function's, or 0 if its bounds are unknown.
	Offset, Size uint64
}

// String returns function+offset/size, or the function alone.
func (f Frame) String() string {
	if f.Size == 0 {
		return f.Function
	}
	return fmt.Sprintf("%s+%#x/%#x", f.Function, f.Offset, f.Size)
}

// Describe names one site as Name would.
func Describe(site walk.Site, opts Options) Frame {
	m, ref := site.Module, refTo(0, site)
	place := m.Layout().Place(ref.offset)
	f := Frame{Function: m.Name(), Address: place.Address}

	g := &group{module: m, sites: []siteRef{ref}}
	g.name(opts)
	if lines := g.LinesOf(&g.Locations[0]); len(lines) > 0 {
		f.Function = g.Functions[lines[len(lines)-1].Function-1].Name
	}
	m.Guard(func() {
		b := m.Binary()
		if b == nil {
			return
		}
		if function, ok := b.Function(place.InBinary); ok {
			f.Offset = place.InBinary - function.Start
			f.Size = function.End - function.Start
		}
	})
	return f
}
