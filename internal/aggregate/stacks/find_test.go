package stacks

import (
	"sync"
	"testing"
)

func TestSnapshotFindsItsStacksWhileTheTableGrows(t *testing.T) {
	const all, step = 40000, 4999
	var (
		table Table
		group sync.WaitGroup
	)
	check := func(snapshot Snapshot) {
		for id := range all {
			frames := []uint32{uint32(id), 7, 8}
			want := id
			if id >= snapshot.Len() {
				want = -1
			}
			snapshot.Prefetch([]uint32{Key{}.Hash(Hash(frames))})
			if got := snapshot.Find(Key{}, frames, Hash(frames)); got != want {
				t.Errorf("among %d stacks, stack %d is found as %d", snapshot.Len(), id, got)
				return
			}
		}
	}
	for id := range all {
		if id%step == 0 {
			snapshot := table.Snapshot
			group.Go(func() { check(snapshot) })
		}
		frames := []uint32{uint32(id), 7, 8}
		table.Add(Key{}, frames, Hash(frames)).Count++
	}
	group.Wait()
}
