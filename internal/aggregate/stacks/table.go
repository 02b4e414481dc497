// Package stacks counts distinct stacks in flat tables that hold no pointers,
// so that the garbage collector never has to read them.
package stacks

import (
	"slices"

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
	stacks  [][]Stack  // in chunks, so that growing copies nothing
	frames  [][]uint32 // likewise
	slots   []slot
	len     int
	touched uint32 // keeps the compiler from dropping the reads of Prefetch
}

type slot struct {
	hash  uint32
	index uint32 // plus one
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

// PrefetchGroup is how many stacks to pass to Prefetch at a time.
const PrefetchGroup = 32

// Prefetch reads what adding some stacks will read, given their Key.Hash.
// An Add waits for memory three times in a row; here the waits of a group overlap.
func (t *Table) Prefetch(hashes []uint32) {
	if t.len == 0 {
		return
	}
	var (
		indexes [PrefetchGroup]uint32
		places  [PrefetchGroup]uint32
		n       int
	)
	for _, hash := range hashes {
		s := t.slots[hash&uint32(len(t.slots)-1)]
		indexes[n] = s.index
		if s.hash == hash && s.index != 0 {
			n++
		}
	}
	for i, index := range indexes[:n] {
		places[i] = t.At(int(index - 1)).at
	}
	for _, at := range places[:n] {
		const perLine = 16
		frames := t.frames[at>>frameBits][at&(1<<frameBits-1):]
		for i := 0; i < min(len(frames), 2*perLine+1); i += perLine {
			t.touched += frames[i]
		}
	}
}

// Len returns the number of distinct stacks.
func (t *Table) Len() int { return t.len }

// At returns the stack with an id.
func (t *Table) At(i int) *Stack { return &t.stacks[i>>stackBits][i&(1<<stackBits-1)] }

// Frames returns a stack's frames, which belong to the table.
func (t *Table) Frames(s *Stack) []uint32 {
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
	if t.len >= len(t.slots)/4*3 {
		t.grow()
	}
	short := key.Hash(hash)
	for i := short; ; i++ {
		s := &t.slots[i&uint32(len(t.slots)-1)]
		if s.index == 0 {
			*s = slot{short, uint32(t.len + 1)}
			t.append(key, frames)
			return t.len - 1
		}
		if s.hash == short {
			if known := t.At(int(s.index - 1)); known.Key == key && slices.Equal(t.Frames(known), frames) {
				return int(s.index - 1)
			}
		}
	}
}

// store copies frames into the table, and returns their place.
func (t *Table) store(frames []uint32) uint32 {
	if n := len(t.frames); n == 0 || len(t.frames[n-1])+len(frames) >= 1<<frameBits {
		if n == 1<<(32-frameBits) {
			panic("the distinct stacks have more than 2^32 frames")
		}
		t.frames = append(t.frames, make([]uint32, 0, max(1<<frameBits, len(frames))))
	}
	last := len(t.frames) - 1
	at := uint32(last<<frameBits | len(t.frames[last]))
	t.frames[last] = append(t.frames[last], frames...)
	return at
}

func (t *Table) append(key Key, frames []uint32) {
	if t.len>>stackBits == len(t.stacks) {
		t.stacks = append(t.stacks, make([]Stack, 1<<stackBits))
	}
	*t.At(t.len) = Stack{Key: key, at: t.store(frames), length: uint32(len(frames))}
	t.len++
}

func (t *Table) grow() {
	old := t.slots
	t.slots = make([]slot, max(2*len(old), 1024))
	clear(t.slots) // a fresh page that is read before it is written faults twice
	for _, s := range old {
		for i := s.hash; s.index != 0; i++ {
			if free := &t.slots[i&uint32(len(t.slots)-1)]; free.index == 0 {
				*free = s
				break
			}
		}
	}
}
