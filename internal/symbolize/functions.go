package symbolize

import (
	"hash/maphash"
	"math/bits"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/prefetch"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
)

// A spelling is what kind of name a function has, and so how it is made readable.
type spelling uint8

const (
	asIs       spelling = iota
	symbol              // perhaps mangled
	stub                // the same, of what a PLT stub calls
	implSymbol          // Rust's, whose generic arguments tell impl blocks apart
	source              // as in the source, from debug information
	bare                // the same, but with no scope; shown is the symbol that it was inlined in
	goSymbol
	jitName
)

// A functionKey tells functions apart. Its strings are copies, since the profile outlives the mapped files.
type functionKey struct {
	name, file string
	shown      string // if set, what is made readable in place of name
	startLine  int32
	spelling   spelling
}

// A functionSet numbers distinct functions from 1. Until it is spelled, a function has its key's shown as its Name.
//
// A JIT can have one for each address, and then waiting for a Go map is half of the time that naming takes.
type functionSet struct {
	all       []model.Function
	spellings []spelling
	slots     []functionSlot // open addressing, at most half full
	seed      maphash.Seed
}

type functionSlot struct{ hash, id uint32 }

func newFunctionSet(expected int) functionSet {
	s := functionSet{all: make([]model.Function, 0, expected), seed: maphash.MakeSeed()}
	s.resize(2 << bits.Len(uint(expected)))
	return s
}

func (s *functionSet) hash(key functionKey) uint32 { return uint32(maphash.Comparable(s.seed, key)) }

func (s *functionSet) prefetch(hash uint32) { prefetch.Value(&s.slots[hash&uint32(len(s.slots)-1)]) }

// add returns the id of a function, adding it if it is new.
func (s *functionSet) add(key functionKey, hash uint32) uint32 {
	if 2*len(s.all) >= len(s.slots) {
		s.resize(4 * len(s.slots))
	}
	slot := s.find(hash, func(id uint32) bool { return s.key(id) == key })
	if slot.id == 0 {
		s.all = append(s.all, model.Function{Name: key.shown, SystemName: key.name, File: key.file, StartLine: key.startLine})
		s.spellings = append(s.spellings, key.spelling)
		*slot = functionSlot{hash, uint32(len(s.all))}
	}
	return slot.id
}

// find returns the slot of a function that matches, or else a free one.
func (s *functionSet) find(hash uint32, matches func(id uint32) bool) *functionSlot {
	for i := hash; ; i++ {
		if slot := &s.slots[i&uint32(len(s.slots)-1)]; slot.id == 0 || slot.hash == hash && matches(slot.id) {
			return slot
		}
	}
}

func (s *functionSet) resize(size int) {
	old := s.slots
	s.slots = make([]functionSlot, size)
	clear(s.slots) // a fresh page that is read before it is written faults twice
	for _, slot := range old {
		if slot.id != 0 {
			*s.find(slot.hash, func(uint32) bool { return false }) = slot
		}
	}
}

func (s *functionSet) key(id uint32) functionKey {
	f := &s.all[id-1]
	return functionKey{f.SystemName, f.File, f.Name, f.StartLine, s.spellings[id-1]}
}

// spell gives the i-th function its readable name.
func (s *functionSet) spell(i int, style demangle.Style) {
	f, how := &s.all[i], s.spellings[i]
	switch {
	case how == symbol && f.Name == "":
		f.Name = demangle.Name(f.SystemName, style)
	case how == symbol && demangle.IsMangled(f.Name):
		f.Name = demangle.Name(f.Name, style)
	case how == symbol:
		f.Name = demangle.SourceName(f.Name, style)
	case how == implSymbol:
		f.Name = demangle.Name(f.SystemName, demangle.Templates)
	case how == bare:
		f.Name = demangle.SourceName(f.SystemName, style) + " in " + demangle.Instance(f.Name, style)
		f.SystemName, _, _ = strings.Cut(f.SystemName, nthMark)
	case how == stub:
		f.SystemName += "@plt"
		f.Name = demangle.Name(f.SystemName, style)
	case how == source:
		f.Name = demangle.SourceName(f.SystemName, style)
	case how == goSymbol:
		f.Name = demangle.GoName(f.SystemName, style)
	case how == jitName && style != demangle.None:
		f.Name = jit.Name(f.SystemName)
	default:
		f.Name = f.SystemName
	}
	// pprof takes such a name for demangled C++ if it is also the system name, and cuts the brackets out.
	if f.Name == f.SystemName && how != goSymbol && (strings.Contains(f.Name, "<") || strings.Contains(f.Name, "(")) {
		f.SystemName = ""
	}
}
