// Package rules works out how to unwind from a site. Every method but the
// frame-pointer chain yields a dwarfunwind.Row, so that one step serves them all.
package rules

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// Method is which ways of unwinding may be used.
type Method uint8

// The methods.
const (
	Auto   Method = iota // the best for each frame
	Tables               // unwind tables only
	Chain                // the plain frame-pointer chain only
)

// The marks on a dwarfunwind.Rule, each of which takes its frame out of the hot loop.
const (
	Root     = 1 << iota // main, or a thread's entry in libc
	Inferred             // from instructions: the caller's call must be able to lead here
	ByChain              // JIT code: follow the frame pointer
)

// A Description is how to unwind from a site, and where that came from.
type Description struct {
	Row    dwarfunwind.Row
	End    frame.End // if set, there is no row
	Source string
	Marks  uint8
	Shift  int8 // see place.Site

	abi *frame.ABI
	// Scratch space. As locals, these would be allocated for each site.
	place place.Place
	fresh dwarfunwind.Row
}

// Rule returns the row in its compact form, with the marks.
func (d *Description) Rule() dwarfunwind.Rule {
	rule := dwarfunwind.Stop(d.End)
	if d.End == frame.Continue {
		rule = d.Row.Rule(d.abi)
	}
	rule.Marks = d.Marks
	return rule
}

// Format returns the row as text, or "" if there is none.
func (d *Description) Format() string {
	if d.End != frame.Continue {
		return ""
	}
	return d.Row.Format(d.abi)
}

// Resolve makes d the description of a site.
func (d *Description) Resolve(site place.Site, method Method) {
	*d = Description{End: frame.NoUnwindInfo}
	switch m := site.Module; {
	case site.Kind == place.Function:
	case m.IsJIT() && method == Tables:
		m.Guard(func() { d.fromJITTable(site) })
	case m.IsJIT():
		d.fromJIT(site)
	case m.HasTables():
		m.Guard(func() {
			var end frame.End
			d.place, end = site.Place()
			if end == frame.Continue {
				end = d.choose(&d.place, method != Tables)
			}
			d.End = end
		})
	}
}

// Best describes a place by the best method that there is.
func Best(p *place.Place) *Description {
	d := new(Description)
	d.End = d.choose(p, true)
	return d
}

// choose tries the methods in the order in which they can be trusted. infer allows those that read instructions.
func (d *Description) choose(p *place.Place, infer bool) frame.End {
	d.abi = p.CPU.ABI
	if f, ok := p.Go.Find(p.Addr); ok {
		if end, ok := d.fromGo(p, &f); ok {
			d.Source = SourceGo
			return end
		}
	}
	if p.IsRoot(p.Addr) || p.Module.IsLibc() && startsThreads(p) {
		d.Marks |= Root
	}
	if p.CPU.StubsBeforeTables && d.fromStub(p) {
		return d.acceptStub(p, infer)
	}
	entry, found := lookUp(p.Binary, p.Addr, &d.Row)
	switch {
	case found && d.Row.Signal:
		d.Source = entry.source
		d.nameReturnAddress(p)
		return frame.Continue
	case found && entry.start == p.Entry && entry.start != 0 && entry.source != sourceEHABI, !found && inEntry(p):
		d.Source = "the program's entry"
		return frame.Root
	case !found && p.Kind == place.Return && p.Code.EndsThread(p.PC):
		d.Source = "the start of a thread"
		return frame.Root
	case p.Module.IsLibc() && (!found || entry.end == p.PC&^p.Mode()) && startsContext(p):
		d.Source = "the start of a context"
		d.nameReturnAddress(p)
		return frame.Root
	case found:
		d.Source = entry.source
		return d.checkTable(p, infer)
	case !p.CPU.StubsBeforeTables && d.fromStub(p):
		return d.acceptStub(p, infer)
	case infer && d.fromCode(p):
		return frame.Continue
	}
	return d.giveUp()
}

func (d *Description) giveUp() frame.End {
	d.Source = "nothing"
	return frame.NoUnwindInfo
}

// nameReturnAddress is for a return address that was put on the stack by something other than a call.
func (d *Description) nameReturnAddress(p *place.Place) {
	if p.Kind == place.Return {
		d.Shift = int8(d.abi.CallOffset())
	}
}
