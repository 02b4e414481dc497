package replay

import (
	"iter"

	"github.com/perfunwind/perfunwind/internal/walk"
)

// Prefetched yields a batch's items, having a walker prefetch those that come next.
func Prefetched(items []Item, w *walk.Walker) iter.Seq[*Item] {
	const ahead = 2
	return func(yield func(*Item) bool) {
		for i := range items {
			if i+2*ahead < len(items) {
				w.PrefetchFields(&items[i+2*ahead].Input)
			}
			if i+ahead < len(items) {
				w.PrefetchFrames(&items[i+ahead].Input)
			}
			if !yield(&items[i]) {
				return
			}
		}
	}
}
