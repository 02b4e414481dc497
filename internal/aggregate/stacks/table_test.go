package stacks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
)

func TestTableAgreesWithAMap(t *testing.T) {
	for name, hash := range map[string]func([]uint32) uint64{
		"real hash":    Hash,
		"hashes clash": func(frames []uint32) uint64 { return Hash(frames) % 8 },
	} {
		t.Run(name, func(t *testing.T) {
			type known struct {
				entry  *Stack
				frames []uint32
				count  int64
			}
			var (
				table  Table
				order  []*known
				recent [PrefetchGroup]uint32
			)
			random, model := rand.New(rand.NewPCG(3, 4)), map[string]*known{}
			for i := range 20000 {
				key := Key{random.Uint32N(2), uint16(random.IntN(2)), frame.End(random.IntN(2)), uint8(random.IntN(2))}
				frames := make([]uint32, random.IntN(12))
				if i%1000 == 999 { // around the size of a chunk
					frames = make([]uint32, 1<<frameBits-2+random.IntN(4))
				}
				for j := range frames {
					frames[j] = random.Uint32N(2)
				}
				recent[i%len(recent)] = key.Hash(hash(frames))
				table.Prefetch(recent[:])
				entry, text := table.Add(key, frames, hash(frames)), fmt.Sprint(key, frames)
				if model[text] == nil {
					model[text] = &known{entry: entry, frames: slices.Clone(frames)}
					order = append(order, model[text])
				}
				entry.Count++
				model[text].count++
				clear(frames) // the table must have its own copy
			}
			if table.Len() != len(order) {
				t.Fatalf("%d stacks, want %d", table.Len(), len(order))
			}
			for i, want := range order {
				if s := table.At(i); s != want.entry || s.Count != want.count || !slices.Equal(table.Frames(s), want.frames) {
					t.Fatalf("stack %d has moved, or has the wrong count or frames", i)
				}
			}
		})
	}
}

func TestTruncate(t *testing.T) {
	var table Table
	frames := []uint32{1, 2, 3}
	s := table.Add(Key{}, frames, Hash(frames))
	s.Truncate(2)
	s.Truncate(3)
	if got := table.Frames(s); !slices.Equal(got, frames[:2]) {
		t.Errorf("frames are %v", got)
	}
}
