package saved

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// maxDepth is the most frames that a stacks.Table holds of a stack.
const maxDepth = math.MaxUint16

// Model returns a profile as the formats and reports take it. Of its labels, that has only pid, tid, comm and cgroup.
func Model(p *pprof.Profile) (*model.Profile, error) {
	const maxColumns = 256
	if len(p.SampleType) > maxColumns {
		return nil, fmt.Errorf("the profile has %d sample types, and the limit is %d", len(p.SampleType), maxColumns)
	}
	m := &model.Profile{Stacks: new(stacks.Table), Period: p.Period, Duration: time.Duration(p.DurationNanos), Comments: p.Comments}
	if p.TimeNanos != 0 {
		m.Start = time.Unix(0, p.TimeNanos)
	}
	all, err := addColumns(m, p)
	if err != nil {
		return nil, err
	}
	sites := addNames(&m.Names, p)

	threads := map[space.Thread]uint32{}
	var frames []uint32
	for _, sample := range p.Sample {
		if len(sample.Location) > maxDepth {
			return nil, fmt.Errorf("a stack has %d frames, and the limit is %d", len(sample.Location), maxDepth)
		}
		thread := threadOf(sample)
		id, known := threads[thread]
		if !known {
			id = uint32(len(m.Threads))
			threads[thread] = id
			thread.ID = id
			m.Threads = append(m.Threads, new(thread))
		}
		frames = frames[:0]
		for _, l := range sample.Location {
			frames = append(frames, sites[l])
		}
		key := stacks.Key{Thread: id}
		frames = takeMarkers(&m.Names, &key, frames, sample.Location)
		for i, s := range all {
			key.Series = uint16(i)
			if count, weight := s.values(p, sample); count != 0 || weight != 0 {
				stack := m.Stacks.Add(key, frames, stacks.Hash(frames))
				stack.Count += count
				stack.Weight += weight
			}
		}
	}
	return m, nil
}

func threadOf(s *pprof.Sample) (t space.Thread) {
	if values := s.NumLabel["pid"]; len(values) > 0 {
		t.PID = int32(values[0])
	}
	if values := s.NumLabel["tid"]; len(values) > 0 {
		t.TID = int32(values[0])
	}
	if values := s.Label["comm"]; len(values) > 0 {
		t.Comm = values[0]
	}
	if values := s.Label["cgroup"]; len(values) > 0 {
		t.Cgroup = values[0]
	}
	return t
}

// addNames copies mappings, functions and locations. Each location gets a site of its own, which it returns.
func addNames(n *model.Names, p *pprof.Profile) map[*pprof.Location]uint32 {
	mappings := map[*pprof.Mapping]uint32{}
	for _, m := range p.Mapping {
		n.Mappings = append(n.Mappings, model.Mapping{
			Start: m.Start, Limit: m.Limit, Offset: m.Offset, File: m.File, BuildID: m.BuildID, Kernel: isKernel(m),
			Functions: m.HasFunctions, Lines: m.HasLineNumbers, Inlines: m.HasInlineFrames,
		})
		mappings[m] = uint32(len(n.Mappings))
	}
	n.Mappings = append(n.Mappings, model.Mapping{File: "[unknown]"}) // since in the model only a marker has none
	unknown := uint32(len(n.Mappings))

	functions := make(map[*pprof.Function]uint32, len(p.Function))
	for _, f := range p.Function {
		n.Functions = append(n.Functions, model.Function{Name: f.Name, SystemName: f.SystemName, File: f.Filename, StartLine: int32(f.StartLine)})
		functions[f] = uint32(len(n.Functions))
	}

	sites := make(map[*pprof.Location]uint32, len(p.Location))
	for site, l := range p.Location {
		id := uint32(site + 1)
		location := model.Location{Address: l.Address, Mapping: mappings[l.Mapping], FirstLine: uint32(len(n.Lines)), NumLines: uint32(len(l.Line))}
		for _, line := range l.Line {
			n.Lines = append(n.Lines, model.Line{Function: functions[line.Function], Number: int32(line.Line)})
		}
		if l.Mapping == nil && markerOf(l) == "" {
			location.Mapping = unknown
		}
		n.Locations = append(n.Locations, location)
		n.SiteLocations = append(n.SiteLocations, id)
		sites[l] = uint32(site)
	}
	return sites
}

// How the names of our markers start.
const (
	incomplete = "[incomplete: "
	guessed    = "[guessed: "
)

// takeMarkers moves the markers that end a stack from its frames to its key, where the model has them.
func takeMarkers(n *model.Names, key *stacks.Key, frames []uint32, locations []*pprof.Location) []uint32 {
	key.End = frame.Root
	for len(frames) > 0 {
		last := len(frames) - 1
		id := n.SiteLocations[frames[last]]
		marker := strings.TrimSuffix(markerOf(locations[last]), "]")
		end := endOf(marker)
		guess := slices.Index([]string{guessed + "scan", guessed + "stitch", guessed + "scan and stitch"}, marker) + 1
		switch {
		case end != frame.Root:
			key.End = end
			n.EndLocations[end] = id
		case guess != 0:
			key.Guess = uint8(guess)
			n.GuessLocations[guess] = id
		default:
			return frames
		}
		frames = frames[:last]
	}
	return frames
}

func endOf(marker string) frame.End {
	reason, isCut := strings.CutPrefix(marker, incomplete)
	for end := frame.Root + 1; isCut && end < frame.NumEnds; end++ {
		if end.String() == reason {
			return end
		}
	}
	return frame.Root
}

// markerOf returns the name of a frame that stands for no code, or "".
func markerOf(l *pprof.Location) string {
	if l.Mapping != nil || len(l.Line) != 1 || !strings.HasPrefix(l.Line[0].Function.Name, "[") {
		return ""
	}
	return l.Line[0].Function.Name
}

// isKernel goes by the upper half of the address space, where our profiles and 64-bit kernels put it.
func isKernel(m *pprof.Mapping) bool { return m != nil && m.Start >= 1<<63 && m.File != "[vsyscall]" }

// Counts is how many samples a profile has, and what its markers say of them.
type Counts struct {
	Samples, Complete, Guessed int64
	Incomplete                 map[string]int64 // by reason
	OffCPU                     time.Duration
}

// Count counts a profile's samples. Where no column has their number, each entry is one.
func Count(p *pprof.Profile) Counts {
	counts := Counts{Incomplete: map[string]int64{}}
	for _, sample := range p.Sample {
		var n int64
		isCounted := false
		for i, t := range p.SampleType {
			switch {
			case t.Type == offCPU:
				counts.OffCPU += time.Duration(sample.Value[i])
				isCounted = true
			case isSamples(t):
				n += sample.Value[i]
				isCounted = true
			}
		}
		if !isCounted {
			n = 1
		}
		counts.add(sample, n)
	}
	return counts
}

func (c *Counts) add(sample *pprof.Sample, n int64) {
	c.Samples += n
	isComplete := true
	for _, l := range sample.Location {
		marker := markerOf(l)
		if reason, isCut := strings.CutPrefix(marker, incomplete); isCut && n > 0 {
			c.Incomplete[strings.TrimSuffix(reason, "]")] += n
			isComplete = false
		}
		if strings.HasPrefix(marker, guessed) {
			c.Guessed += n
			isComplete = false
		}
	}
	if isComplete {
		c.Complete += n
	}
}
