package replay

import (
	"iter"

	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Walked yields the index of each of a batch's items, in the order in which their walks
// end, while the walker has that walk in hand. An item that is not a sample has no frames.
func Walked(items []Item, w *walk.Walker) iter.Seq[int] {
	const ahead = 5
	return func(yield func(int) bool) {
		for i := range items {
			if i+ahead < len(items) {
				w.PrefetchFields(&items[i+ahead].Input)
			}
			if w.Add(&items[i].Input, i) && !yield(w.Tag) {
				return
			}
		}
		for w.Finish() && yield(w.Tag) {
		}
	}
}
