package dwarfunwind

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/base/prefetch"
)

// A Key names an instruction by its binary and its offset there, so that every
// process that maps the binary shares its rule and a new mapping invalidates nothing.
type Key struct {
	Binary uint32 // any number but 0
	Offset uint64
}

// An Entry is what a Cache knows of an instruction. It fills half a cache line.
type Entry struct {
	offset uint64
	binary atomic.Uint32 // written last; 0 while the slot is empty
	ID     uint32        // the user's own, such as the number of the frame
	Rule   Rule
}

// A Cache maps instructions to their rules, and never evicts. Goroutines share
// one: a hit takes no lock. The zero value is ready to use.
type Cache struct {
	table atomic.Pointer[cacheTable]
	_     [120]byte // Add writes the rest, which must not share a cache line with what Get reads
	mu    sync.Mutex
	count int
	spare atomic.Pointer[cacheTable]
	_     [104]byte
}

// cacheTable is open addressing, at most half full. A full one is replaced by a
// larger copy; readers who still hold it only miss what was added since.
type cacheTable struct {
	slots []Entry
	shift uint8
}

var emptyTable = &cacheTable{slots: make([]Entry, 2), shift: 63}

func (c *Cache) current() *cacheTable {
	if t := c.table.Load(); t != nil {
		return t
	}
	return emptyTable
}

// Get returns the entry of a key, or nil.
func (c *Cache) Get(key Key) *Entry { return c.current().get(key) }

// Prefetch starts to bring what Get will read into the CPU's cache.
func (c *Cache) Prefetch(key Key) {
	t := c.current()
	prefetch.Value(&t.slots[t.home(key)])
}

func (t *cacheTable) get(key Key) *Entry {
	for i := t.home(key); ; i++ {
		e := &t.slots[i&uint64(len(t.slots)-1)]
		if binary := e.binary.Load(); binary == key.Binary && e.offset == key.Offset {
			return e
		} else if binary == 0 {
			return nil
		}
	}
}

// Add stores a rule and an ID unless the key has an entry, and returns the key's entry.
func (c *Cache) Add(key Key, rule Rule, id uint32) *Entry {
	e, nearlyFull := c.add(key, rule, id)
	if nearlyFull != nil {
		c.spare.Store(nearlyFull.larger()) // its page faults would otherwise be taken with the lock held
	}
	return e
}

func (c *Cache) add(key Key, rule Rule, id uint32) (e *Entry, nearlyFull *cacheTable) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.Get(key); e != nil {
		return e, nil
	}
	t := c.table.Load()
	if t == nil || c.count >= len(t.slots)/2 {
		t = t.grownInto(c.spare.Swap(nil))
		c.table.Store(t)
	}
	if c.count++; c.count == len(t.slots)/16*7 {
		nearlyFull = t
	}
	return t.put(key, id, rule), nearlyFull
}

func (t *cacheTable) home(key Key) uint64 {
	const golden = 0x9e3779b97f4a7c15
	return (key.Offset + uint64(key.Binary)<<32) * golden >> (t.shift & 63)
}

func (t *cacheTable) put(key Key, id uint32, rule Rule) *Entry {
	for i := t.home(key); ; i++ {
		if e := &t.slots[i&uint64(len(t.slots)-1)]; e.binary.Load() == 0 {
			e.offset, e.ID, e.Rule = key.Offset, id, rule
			e.binary.Store(key.Binary)
			return e
		}
	}
}

// larger returns an empty table of the next size.
func (t *cacheTable) larger() *cacheTable {
	size := 1024
	if t != nil {
		if size = 4 * len(t.slots); size > 1<<16 {
			size /= 2
		}
	}
	next := &cacheTable{slots: make([]Entry, size), shift: uint8(64 - bits.TrailingZeros(uint(size)))}
	// Reading a fresh page before writing it costs a second fault, and an interrupt on every other CPU.
	const perPage = 4096 / 32
	for i := 0; i < size; i += perPage {
		next.slots[i].ID = 0
	}
	return next
}

// grownInto copies the table into a larger one: next, if that has come in time.
func (t *cacheTable) grownInto(next *cacheTable) *cacheTable {
	if t == nil || next == nil || len(next.slots) <= len(t.slots) {
		next = t.larger()
	}
	for i := 0; t != nil && i < len(t.slots); i++ {
		if e := &t.slots[i]; e.binary.Load() != 0 {
			next.put(Key{e.binary.Load(), e.offset}, e.ID, e.Rule)
		}
	}
	return next
}
