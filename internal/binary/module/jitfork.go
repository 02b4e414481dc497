package module

import (
	"iter"

	"github.com/perfunwind/perfunwind/internal/binary/jit"
)

// An Inheritance is the generated code that a process got from its parent, which only the parent's files name.
type Inheritance struct {
	Parent *Module
	Time   uint64                 // of the fork
	Holds  func(addr uint64) bool // the parent had anonymous code there at the fork
}

// maxGenerations bounds the work for an address, however long a chain of forks is.
const maxGenerations = 16

// forebears yields the forks through which an address came to the process, the latest first.
func (g *generated) forebears(addr uint64) iter.Seq[*Inheritance] {
	return func(yield func(*Inheritance) bool) {
		from := g.inherited
		for range maxGenerations {
			if from == nil || !from.Holds(addr) || !yield(from) {
				return
			}
			from = from.Parent.jit.inherited
		}
	}
}

// namer returns the nearest of the process and its forebears whose map lists an address, or else the process.
func (g *generated) namer(addr uint64, mapOf func(*generated, uint64) *jit.Map) *generated {
	if g.inherited == nil || mapOf(g, addr).Holds(addr) {
		return g
	}
	for from := range g.forebears(addr) {
		if parent := from.Parent.jit; mapOf(parent, addr).Holds(addr) {
			return parent
		}
	}
	return g
}

func firstMap(g *generated, addr uint64) *jit.Map { return g.files.MapWith(addr) }
func finalMap(g *generated, _ uint64) *jit.Map    { return g.files.FinalMap() }

// inheritedCode returns the code that a forebear's jitdump has at an address, and that forebear's module.
func (g *generated) inheritedCode(addr uint64, at moment) (*Module, *jit.Code) {
	for from := range g.forebears(addr) {
		parent := from.Parent.jit
		if code := parent.codeAt(addr, moment{from.Time, at.monotonic}); code != nil {
			return from.Parent, code
		}
		// A child may go on writing to the file that its parent opened.
		if code := parent.codeAt(addr, at); code != nil && (code.PID == g.process.PID || jit.IsPHP(code.Name())) {
			return from.Parent, code
		}
	}
	return nil, nil
}

// MayHaveJITNames reports whether the module's process or a forebear has a map or a jitdump, or can still write one.
func (m *Module) MayHaveJITNames() bool { return m.jit.mayHaveNames() }
