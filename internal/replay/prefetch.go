package replay

import (
	"iter"

	"github.com/perfunwind/perfunwind/internal/walk"
)

// Prefetched yields a batch's items, having a walker prefetch them a group at a time.
func Prefetched(items []Item, w *walk.Walker) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for i := range items {
			if i%walk.PrefetchGroup == 0 {
				for j := i; j < min(i+walk.PrefetchGroup, len(items)); j++ {
					w.Prefetch(&items[j].Input)
				}
			}
			if !yield(&items[i]) {
				return
			}
		}
	}
}
