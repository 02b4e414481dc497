// Package stacks counts distinct stacks in flat tables that hold no pointers,
// so that the garbage collector never has to read them.
package stacks

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/perfunwind/perfunwind/frame"
)

// A Key is what tells two stacks with the same frames apart.
type Key struct {
	Thread uint32
	Series uint16 // the event, or whatever else is being counted
	End    frame.End
	Guess  uint8
}

// A Stack is an entry of a Table.
type Stack struct {
	Key
	Count, Weight int64

	at, length uint32 // of its frames: chunk and offset in one, and how many
}

// A Table is a set of stacks in the order in which they were first added. The zero value is empty.
type Table struct {
	Snapshot
	used int // of the last chunk of frames
}

// A Snapshot is the stacks that a table had at one time. While stacks are only added
// to the table and counted, any goroutine may look for them in it.
type Snapshot struct {
	stacks []*[1 << stackBits]Stack // in chunks, so that growing copies nothing
	frames [][]uint32               // likewise
	slots  []uint64                 // a stack's short hash above its id plus one, or 0
	len    int
}

const (
	stackBits = 10
	frameBits = 16 // a chunk holds the deepest stack
)

// Hash hashes a stack's frames. It is apart from Add so that workers can do it in parallel.
func Hash(frames []uint32) uint64 {
	h := uint64(len(frames))
	for ; len(frames) >= 2; frames = frames[2:] {
		h = mix(h ^ (uint64(frames[0]) | uint64(frames[1])<<32))
	}
	if len(frames) == 1 {
		h = mix(h ^ uint64(frames[0]))
	}
	return h
}

func mix(h uint64) uint64 {
	h *= 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// Hash combines the key with the hash of its frames.
func (k Key) Hash(frames uint64) uint32 {
	packed := uint64(k.Thread) | uint64(k.Series)<<32 | uint64(k.End)<<48 | uint64(k.Guess)<<56
	return uint32(mix(mix(frames^packed)) >> 32)
}

// Len returns the number of distinct stacks.
func (t *Snapshot) Len() int { return t.len }

// At returns the stack with an id.
func (t *Snapshot) At(i int) *Stack { return &t.stacks[i>>stackBits][i&(1<<stackBits-1)] }

// Frames returns a stack's frames, which belong to the table.
func (t *Snapshot) Frames(s *Stack) []uint32 {
	return t.frames[s.at>>frameBits][s.at&(1<<frameBits-1):][:s.length]
}

// Truncate keeps only a stack's first n frames. It may then equal another stack.
func (s *Stack) Truncate(n int) { s.length = min(s.length, uint32(n)) }

// Extend adds outer frames to a stack. It may then equal another stack.
func (t *Table) Extend(s *Stack, outer []uint32) {
	s.at = t.store(slices.Concat(t.Frames(s), outer))
	s.length += uint32(len(outer))
}

// Add returns the entry of a stack, which it makes if need be. hash is Hash(frames).
// The entry never moves, and is the caller's to count in.
func (t *Table) Add(key Key, frames []uint32, hash uint64) *Stack {
	return t.At(t.ID(key, frames, hash))
}

// ID is like Add, but returns the stack's id: its index, which it keeps even if it is cut or extended.
func (t *Table) ID(key Key, frames []uint32, hash uint64) int {
	if t.len >= len(t.slots)/2 {
		t.grow()
	}
	short := key.Hash(hash)
	id, free := t.find(key, frames, short)
	if id < 0 {
		id = t.len
		t.append(key, frames)
		atomic.StoreUint64(free, uint64(short)<<32|uint64(t.len))
	}
	return id
}

// find returns a stack's id, or else -1 and the slot that it would take.
func (t *Snapshot) find(key Key, frames []uint32, short uint32) (int, *uint64) {
	for i := short; ; i++ {
		id, slot := t.candidate(short, &i)
		if id < 0 {
			return id, slot
		}
		if known := t.At(id); known.Key == key && text(t.Frames(known)) == text(frames) {
			return id, nil
		}
	}
}

// candidate moves *i on to the next slot that has a short hash, and returns its id, or -1 at an empty one.
func (t *Snapshot) candidate(short uint32, i *uint32) (int, *uint64) {
	for ; ; *i++ {
		slot := t.slot(*i)
		s := atomic.LoadUint64(slot)
		if id := int(uint32(s)) - 1; s == 0 || uint32(s>>32) == short && id < t.len {
			return id, slot
		}
	}
}

func (t *Snapshot) slot(i uint32) *uint64 { return &t.slots[i&uint32(len(t.slots)-1)] }

// text is frames as a string, which Go compares many bytes at a time.
func text(frames []uint32) string {
	return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(frames))), 4*len(frames))
}

// store copies frames into the table, and returns their place.
func (t *Table) store(frames []uint32) uint32 {
	if n := len(t.frames); n == 0 || t.used+len(frames) >= 1<<frameBits {
		if n == 1<<(32-frameBits) {
			panic("the distinct stacks have more than 2^32 frames")
		}
		t.frames = append(t.frames, make([]uint32, max(1<<frameBits, len(frames))))
		t.used = 0
	}
	last := len(t.frames) - 1
	at := uint32(last<<frameBits | t.used)
	t.used += copy(t.frames[last][t.used:], frames)
	return at
}

func (t *Table) append(key Key, frames []uint32) {
	if t.len>>stackBits == len(t.stacks) {
		t.stacks = append(t.stacks, new([1 << stackBits]Stack))
	}
	*t.At(t.len) = Stack{Key: key, at: t.store(frames), length: uint32(len(frames))}
	t.len++
}

func (t *Table) grow() {
	// No snapshot has these yet, so plain stores will do, and their cache misses overlap.
	slots := make([]uint64, max(2*len(t.slots), 1024))
	clear(slots) // a fresh page that is read before it is written faults twice
	mask := uint64(len(slots) - 1)
	for i := range t.slots {
		s := atomic.LoadUint64(&t.slots[i])
		if s == 0 {
			continue
		}
		at := s >> 32
		for slots[at&mask] != 0 {
			at++
		}
		slots[at&mask] = s
	}
	t.slots = slots
}
