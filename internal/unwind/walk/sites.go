// Package walk turns a sample into a stack, choosing the best method for each frame.
//
// There is one walk and one rule cache for all architectures. What differs
// among them is settled when an address is first met: see resolve.
package walk

import (
	"iter"
	"sync"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// SiteKind says how a frame's address was come by.
type SiteKind uint8

// The kinds of site.
const (
	Return   SiteKind = iota // Offset is inside the call before a return address
	Exact                    // Offset is a sampled or interrupted instruction
	Function                 // only the function is known; Offset is its start
	numKinds
)

// A Site is a place in the code. A stack is a list of site ids.
type Site struct {
	Module *module.Module
	Offset uint64
	Kind   SiteKind
	// Shift, added to Offset, gives the address to name: a return address
	// itself where no call comes before it, or a system call that ends its code.
	Shift int8
}

func (s Site) key() dwarfunwind.Key {
	return dwarfunwind.Key{Binary: s.Module.ID, Offset: s.Offset}
}

// Method is which ways of unwinding may be used.
type Method uint8

// The methods.
const (
	Auto   Method = iota // the best for each frame
	Tables               // unwind tables only
	Chain                // the plain frame-pointer chain only
)

// Sites interns the sites of all walkers, with their rules. Ids depend on the
// order in which walkers get there, so nothing in the output may follow from them.
type Sites struct {
	method Method
	// One cache for each kind of site keeps the few return addresses, which
	// every walk needs, close together and apart from the many sampled ones.
	caches   [numKinds]dwarfunwind.Cache
	firstHit func(*module.Module)

	// unmapped takes addresses that are in no mapping, and foreign those of guests and the hypervisor.
	unmapped, foreign *module.Module
	missingCaller     uint32
	transfers, causes sync.Map // by function, since decoding is slow

	mu     sync.RWMutex
	blocks [][]Site // an unused place has no Module
	hit    map[*module.Module]bool

	sharing sync.Mutex
	shared  adder // for the few sites that no walk meets by itself
}

// An adder is what one goroutine needs to add sites. It takes ids a block at a
// time, since writing next to another CPU is slower than resolving a site.
type adder struct {
	scratch description
	free    []Site // the rest of its block
	next    uint32 // the id of free[0]
	hit     map[*module.Module]bool
}

const blockSize = 256

// MissingCaller is the name of the frame that stands for a known gap in a stack.
const MissingCaller = "[missing caller]"

// NewSites returns an empty set of sites for walks by a method.
// firstHit is told of each module when its first site is added, and must not block.
func NewSites(modules *module.Set, method Method, firstHit func(*module.Module)) *Sites {
	s := &Sites{
		method: method, firstHit: firstHit, hit: map[*module.Module]bool{},
		unmapped: modules.Opaque("[unknown]"), foreign: modules.Opaque("[guest]"),
	}
	s.missingCaller = s.entry(Site{Module: modules.Opaque(MissingCaller), Kind: Function}).ID
	return s
}

// Len returns a bound on the ids.
func (s *Sites) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.blocks) * blockSize
}

// At returns the site with an id.
func (s *Sites) At(id uint32) Site {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.blocks[id/blockSize][id%blockSize]
}

// All yields the sites by id. No walk may be under way.
func (s *Sites) All() iter.Seq2[uint32, Site] {
	return func(yield func(uint32, Site) bool) {
		for i, block := range s.blocks {
			for j, site := range block {
				if site.Module != nil && !yield(uint32(i*blockSize+j), site) {
					return
				}
			}
		}
	}
}

func (s *Sites) entryOf(id uint32) *dwarfunwind.Entry { return s.entry(s.At(id)) }

func (s *Sites) entry(site Site) *dwarfunwind.Entry {
	if e := s.caches[site.Kind].Get(site.key()); e != nil {
		return e
	}
	s.sharing.Lock()
	defer s.sharing.Unlock()
	return s.add(site, &s.shared)
}

// add resolves a site and interns it.
func (s *Sites) add(site Site, a *adder) *dwarfunwind.Entry {
	s.resolve(site, &a.scratch)
	site.Shift = a.scratch.shift
	if len(a.free) == 0 || !a.hit[site.Module] {
		s.prepare(a, site.Module)
	}
	a.free[0] = site
	e := s.caches[site.Kind].Add(site.key(), a.scratch.rule(), a.next)
	if e.ID == a.next {
		a.free, a.next = a.free[1:], a.next+1
	} else { // another walker was first
		a.free[0] = Site{}
	}
	return e
}

// prepare gives an adder a free id if it has none, and reports a module that is new.
func (s *Sites) prepare(a *adder, m *module.Module) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(a.free) == 0 {
		a.free, a.next = make([]Site, blockSize), uint32(len(s.blocks)*blockSize)
		s.blocks = append(s.blocks, a.free)
	}
	if a.hit == nil {
		a.hit = map[*module.Module]bool{}
	}
	if a.hit[m] = true; !s.hit[m] {
		s.hit[m] = true
		s.firstHit(m)
	}
}

// A place is a site in the terms of its binary.
type place struct {
	*module.Binary
	kind SiteKind
	addr uint64 // the site's link-time address, for tables
	pc   uint64 // the instruction that runs next, with the Thumb bit
}

// back is how far a Return site lies before its return address. On 32-bit ARM
// that keeps the Thumb bit, which the return address has.
func back(arch frame.Arch) uint64 {
	if arch == frame.ARM {
		return 2
	}
	return 1
}

// place finds a site in its binary, or says why it cannot.
func (s Site) place() (place, frame.End) {
	if s.Module.Kind != module.File && s.Module.Kind != module.VDSO {
		return place{}, frame.NoUnwindInfo
	}
	b := s.Module.Binary()
	if b == nil {
		return place{}, frame.NoBinary
	}
	addr, ok := b.File.Address(s.Offset)
	if !ok || b.Arch == frame.UnknownArch {
		return place{}, frame.NoUnwindInfo
	}
	if s.Kind == Return {
		return place{b, s.Kind, addr, addr + back(b.Arch)}, frame.Continue
	}
	return place{b, s.Kind, addr, b.WithMode(addr)}, frame.Continue
}

// thumb returns the Thumb bit of the place's code.
func (p *place) thumb() uint64 {
	if p.Arch == frame.ARM {
		return p.pc & 1
	}
	return 0
}
