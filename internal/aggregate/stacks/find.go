package stacks

import "github.com/perfunwind/perfunwind/internal/base/prefetch"

// Find returns the id of a stack, or -1. hash is Hash(frames).
func (t *Snapshot) Find(key Key, frames []uint32, hash uint64) int {
	if t.len == 0 {
		return -1
	}
	id, _ := t.find(key, frames, key.Hash(hash))
	return id
}

// PrefetchGroup is how many stacks to pass to Prefetch at a time.
const PrefetchGroup = 64

// Prefetch fetches what finding some stacks will read, given their Key.Hash.
// Each waits for memory three times in a row; here the waits of a group overlap.
func (t *Snapshot) Prefetch(hashes []uint32) {
	if t.len == 0 {
		return
	}
	for _, hash := range hashes {
		prefetch.Value(t.slot(hash))
	}
	found := make([]*Stack, 0, PrefetchGroup)
	for _, hash := range hashes {
		at := hash
		if id, _ := t.candidate(hash, &at); id >= 0 {
			found = append(found, t.At(id))
			prefetch.Value(t.At(id))
		}
	}
	for _, s := range found {
		const perLine = 16
		frames := t.Frames(s)
		for i := 0; i < len(frames); i += perLine {
			prefetch.Value(&frames[i])
		}
		if len(frames) > 0 {
			prefetch.Value(&frames[len(frames)-1])
		}
	}
}

// PrefetchSlot fetches what adding a new stack will read, given its Key.Hash.
func (t *Snapshot) PrefetchSlot(hash uint32) {
	if t.len > 0 {
		prefetch.Value(t.slot(hash))
	}
}
