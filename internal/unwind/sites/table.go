// Package sites numbers the sites that walks meet and keeps their rules, and finds the site of an address.
package sites

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

// MissingCaller is the name of the frame that stands for a known gap in a stack.
const MissingCaller = "[missing caller]"

// A Table interns the sites of all walkers, with their rules. Ids depend on the
// order in which walkers get there, so nothing in the output may follow from them.
type Table struct {
	Method  rules.Method
	Missing uint32 // the id of MissingCaller

	// One cache for each kind of site keeps the few return addresses, which
	// every walk needs, close together and apart from the many sampled ones.
	caches          [place.NumKinds]dwarfunwind.Cache
	firstHit        func(*module.Module)
	unmapped, guest *module.Module

	// What other packages have read from the sites' code, so that only one walker has to.
	Shapes, Functions, AfterCall SharedMemo

	blocks atomic.Pointer[[][]place.Site] // an unused element has no Module
	mu     sync.Mutex                     // for adding to blocks, and for hit
	hit    map[*module.Module]bool

	sharing sync.Mutex
	shared  adder // for the few sites that no Locator meets
}

// An adder is what one goroutine needs to add sites. It takes ids a block at a
// time, since writing next to another CPU is slower than resolving a site.
type adder struct {
	scratch rules.Description
	free    []place.Site // the rest of its block
	next    uint32       // the id of free[0]
	hit     map[*module.Module]bool
}

const blockSize = 256

// NewTable returns an empty table for walks by a method.
// firstHit is told of each module when its first site is added, and must not block.
func NewTable(modules *module.Set, method rules.Method, firstHit func(*module.Module)) *Table {
	t := &Table{
		Method: method, firstHit: firstHit, hit: map[*module.Module]bool{},
		unmapped: modules.Opaque("[unknown]"), guest: modules.Opaque("[guest]"),
	}
	t.blocks.Store(new([][]place.Site))
	t.Missing = t.whole(modules.Opaque(MissingCaller))
	return t
}

// Unmapped returns the id that stands for addresses in no mapping.
func (t *Table) Unmapped() uint32 { return t.whole(t.unmapped) }

// Guest returns the id that stands for the code of guests and the hypervisor.
func (t *Table) Guest() uint32 { return t.whole(t.guest) }

func (t *Table) whole(m *module.Module) uint32 {
	return t.Intern(place.Site{Module: m, Kind: place.Function}).ID
}

// Len returns a bound on the ids.
func (t *Table) Len() int { return len(*t.blocks.Load()) * blockSize }

// At returns the site with an id.
func (t *Table) At(id uint32) place.Site { return *t.site(id) }

func (t *Table) site(id uint32) *place.Site { return &(*t.blocks.Load())[id/blockSize][id%blockSize] }

// All yields the sites by id. No walk may be under way.
func (t *Table) All() iter.Seq2[uint32, place.Site] {
	return func(yield func(uint32, place.Site) bool) {
		for i, block := range *t.blocks.Load() {
			for j, site := range block {
				if site.Module != nil && !yield(uint32(i*blockSize+j), site) {
					return
				}
			}
		}
	}
}

// Replace gives the sites of some modules to others that have the same binary. No walk may be under way.
func (t *Table) Replace(by map[*module.Module]*module.Module) {
	for id, site := range t.All() {
		if m := by[site.Module]; m != nil {
			t.site(id).Module = m
		}
	}
}

// Entry returns the entry of the site with an id.
func (t *Table) Entry(id uint32) *dwarfunwind.Entry { return t.Intern(t.At(id)) }

// Intern returns a site's entry, which has its id and its rule.
func (t *Table) Intern(site place.Site) *dwarfunwind.Entry {
	if e := t.caches[site.Kind].Get(keyOf(site)); e != nil {
		return e
	}
	t.sharing.Lock()
	defer t.sharing.Unlock()
	return t.add(site, &t.shared)
}

// Description resolves a site again, for what its rule leaves out.
func (t *Table) Description(id uint32) *rules.Description {
	d := new(rules.Description)
	d.Resolve(t.At(id), t.Method)
	return d
}

func keyOf(site place.Site) dwarfunwind.Key {
	return dwarfunwind.Key{Binary: site.Module.ID, Offset: site.Offset}
}

// add resolves a site and interns it.
func (t *Table) add(site place.Site, a *adder) *dwarfunwind.Entry {
	a.scratch.Resolve(site, t.Method)
	site.Shift = a.scratch.Shift
	if len(a.free) == 0 || !a.hit[site.Module] {
		t.prepare(a, site.Module)
	}
	a.free[0] = site
	e := t.caches[site.Kind].Add(keyOf(site), a.scratch.Rule(), a.next)
	if e.ID != a.next { // another walker was first
		a.free[0] = place.Site{}
		return e
	}
	a.free = a.free[1:]
	a.next++
	return e
}

// prepare gives an adder a free id if it has none, and reports a module that is new.
func (t *Table) prepare(a *adder, m *module.Module) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(a.free) == 0 {
		a.free = make([]place.Site, blockSize)
		a.next = uint32(t.Len())
		blocks := append(*t.blocks.Load(), a.free)
		t.blocks.Store(&blocks)
	}
	if a.hit == nil {
		a.hit = map[*module.Module]bool{}
	}
	a.hit[m] = true
	if !t.hit[m] {
		t.hit[m] = true
		t.firstHit(m)
	}
}
