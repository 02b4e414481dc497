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
			names.EndLocations[end] = addMarker(names, "[incomplete: "+end.String()+"]")
		}
	}
	for guess, how := range [...]string{walk.Scanned: "scan", walk.Stitched: "stitch", walk.Scanned | walk.Stitched: "scan and stitch"} {
		if guesses[guess] && guess != 0 {
			names.GuessLocations[guess] = addMarker(names, "[guessed: "+how+"]")
		}
	}
}

func addMarker(n *model.Names, name string) uint32 {
	n.Functions = append(n.Functions, model.Function{Name: name, SystemName: name})
	n.Locations = append(n.Locations, model.Location{FirstLine: uint32(len(n.Lines)), NumLines: 1})
	n.Lines = append(n.Lines, model.Line{Function: uint32(len(n.Functions))})
	return uint32(len(n.Locations))
}
