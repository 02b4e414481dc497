// Package firefox writes the processed format of the Firefox Profiler, straight from a profile's flat tables.
package firefox

import (
	"fmt"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/output/parts"
)

// The viewer upgrades any older version. 60 is the first in which threads share their tables, and Perfetto reads it too.
const versionJSON = `"version":24,"preprocessedProfileVersion":60`

const waitSchemaJSON = `{"name":"Wait","display":["marker-chart","marker-table","timeline-overview"],"fields":[]}`

type encoder struct {
	*model.Profile
	document
	first, last uint64 // the timeline's span
	tree        *tree
	waitName    int32 // a string
}

// Encode returns the JSON of a profile that has a timeline.
func Encode(p *model.Profile, jobs int) (parts.List, error) {
	e := &encoder{Profile: p}
	e.first, e.last = p.Timeline.Span()
	var (
		frames *frameTable
		tracks []*track
	)
	ends := frameEnds(p)
	steps := []func(){
		func() { e.tree = newTree(p, ends) },
		func() { frames = newFrameTable(p) },
		func() { tracks = tracksOf(p) },
	}
	if err := work.Each(jobs, len(steps), func(i int) { steps[i]() }); err != nil {
		return nil, err
	}
	e.waitName = frames.addString("Waiting")
	processes := processNames(tracks)

	e.meta(tracks, processes) // Perfetto knows the format by this coming first
	e.text(`,"libs":`)
	e.array(len(frames.libraries), frames.appendLibrary)
	e.text(`,"shared":{"stringArray":`)
	e.array(len(frames.strings), func(b []byte, i int) []byte { return appendString(b, frames.strings[i]) })
	frames.write(&e.document)
	e.tree.write(&e.document)
	e.text(`},"threads":[`)
	for i, t := range tracks {
		if i > 0 {
			e.text(",")
		}
		e.track(t, processes[t.pid])
	}
	e.text("]}\n")
	return e.finish(), nil
}

func (e *encoder) meta(tracks []*track, processes map[int32]string) {
	interval := uint64(1e6) // for an event that is no clock, since its samples come at no fixed rate
	if first := e.Series[0]; first.Unit == "nanoseconds" && !first.Derived {
		interval = uint64(max(e.Period, 1))
	}
	var start uint64
	if e.Start.Unix() > 0 {
		start = uint64(e.Start.UnixNano())
	}
	product, most := "perf", 0
	for _, t := range tracks {
		if len(t.moments) > most {
			product = processes[t.pid]
			most = len(t.moments)
		}
	}
	e.text(fmt.Sprintf(`{"meta":{%s,"interval":%s,"startTime":%s,"product":%s,"arguments":%s,"categories":%s,"markerSchema":[%s],`,
		versionJSON, appendMilliseconds(nil, interval), appendMilliseconds(nil, start),
		quoted(product), quoted(strings.Join(e.Comments, "; ")), categoriesJSON, waitSchemaJSON))
	e.text(`"sampleUnits":{"time":"ms","eventDelay":"ms","threadCPUDelta":"ns"},"importedFrom":"perfunwind",` +
		`"processType":0,"stackwalk":1,"symbolicated":true,"usesOnlyOneStackType":true,"sourceCodeIsNotOnSearchfox":true}`)
}
