package symbolize

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// addMarkers makes the frames that say that a stack is incomplete or guessed, for those that a table needs.
func addMarkers(names *model.Names, table *stacks.Table) {
	var ends [frame.NumEnds]bool
	var guesses [len(names.GuessLocations)]bool
	for i := range table.Len() {
		s := table.At(i)
		ends[s.End] = true
		guesses[s.Guess] = true
	}
	for end := frame.Root + 1; end < frame.NumEnds; end++ {
		if ends[end] {
			names.EndLocations[end] = names.AddMarker("[incomplete: " + end.String() + "]")
		}
	}
	for guess, how := range [...]string{walk.Scanned: "scan", walk.Stitched: "stitch", walk.Scanned | walk.Stitched: "scan and stitch"} {
		if guesses[guess] && guess != 0 {
			names.GuessLocations[guess] = names.AddMarker("[guessed: " + how + "]")
		}
	}
}
