// Package inspect says what is in a recording, what is missing, and what to do about it.
package inspect

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/report/advice"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Report describes one recording. Each list has the most samples first, but for the events.
type Report struct {
	File      string           `json:"file"`
	Machine   Machine          `json:"machine"`
	Command   string           `json:"command"`
	Seconds   float64          `json:"seconds"`
	Samples   int64            `json:"samples"`
	Complete  int64            `json:"complete"`
	Guessed   int64            `json:"guessed"`
	Lost      int64            `json:"lost"`
	Events    []Event          `json:"events"`
	Commands  []Command        `json:"commands"`
	Processes []Process        `json:"processes"`
	Binaries  []Binary         `json:"binaries"`
	Endings   []advice.Ending  `json:"endings"`
	Problems  []advice.Problem `json:"problems"`
}

// Machine is where a recording was made.
type Machine struct {
	Hostname string `json:"hostname"`
	Arch     string `json:"arch"`
	Kernel   string `json:"kernel"`
	CPU      string `json:"cpu"`
	Perf     string `json:"perf"`
}

// An Event is a column of the profile.
type Event struct {
	Name      string `json:"name"`
	Sampling  string `json:"sampling"`
	CallGraph string `json:"call_graph"`
	Samples   int64  `json:"samples"`
}

// A Command is the processes that have one name.
type Command struct {
	Comm    string  `json:"comm"`
	PIDs    []int32 `json:"pids"`
	Threads int     `json:"threads"`
	Samples int64   `json:"samples"`
}

// A Process is the samples of one process id, under the name that has the most.
type Process struct {
	PID     int32  `json:"pid"`
	Comm    string `json:"comm"`
	Threads int    `json:"threads"`
	Samples int64  `json:"samples"`
}

// A Binary is a module that samples passed through.
type Binary struct {
	Path      string `json:"path"`
	BuildID   string `json:"build_id,omitempty"`
	Found     string `json:"found,omitempty"` // where
	DebugFile string `json:"debug_file,omitempty"`
	// Tables is what it can be unwound by, and Symbols what it can be named by.
	Tables  []string `json:"tables"`
	Symbols []string `json:"symbols"`
	// Samples counts those with a frame in it, and Self those taken in it.
	Samples int64    `json:"samples"`
	Self    int64    `json:"self"`
	Notes   []string `json:"notes,omitempty"`
}

// New describes a conversion's one recording.
func New(c *advice.Conversion, names *pipeline.EventNames) *Report {
	rec, p := &c.Recordings[0], c.Profile
	state := advice.Assess(c)
	r := &Report{
		File: rec.Name, Command: strings.Join(rec.CommandLine, " "), Seconds: rec.Span.Duration().Seconds(),
		Machine: Machine{rec.Hostname, cmp.Or(rec.Machine, rec.Arch().String()), rec.Kernel, rec.CPU, rec.PerfVersion},
		Samples: state.Samples, Complete: state.Complete, Guessed: state.Guessed, Lost: state.Lost,
		Events: events(rec.Header, names, p), Processes: processes(p), Binaries: []Binary{},
		Endings: append([]advice.Ending{}, state.Endings...), Problems: append([]advice.Problem{}, slices.Concat(state.Recording, state.Frames)...),
	}
	r.Commands = commands(r.Processes)
	for _, use := range c.Usage {
		if !use.Module.IsOpaque() {
			r.Binaries = append(r.Binaries, binary(use))
		}
	}
	slices.SortStableFunc(r.Binaries, func(a, b Binary) int { return cmp.Compare(b.Samples, a.Samples) })
	return r
}

func events(rec pipeline.Header, names *pipeline.EventNames, p *model.Profile) []Event {
	samples := map[string]int64{}
	counts := make([]int64, len(p.Series))
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		counts[s.Series] += s.Count
	}
	for i, series := range p.Series {
		samples[series.Name] = counts[i]
	}
	all, listed := []Event{}, map[string]bool{"dummy": true}
	for _, e := range rec.Events {
		name := names.Name(rec.Kinds[e.Index])
		if listed[name] {
			continue
		}
		listed[name] = true
		event := Event{Name: name, Sampling: fmt.Sprintf("period %d", e.Period), CallGraph: "none", Samples: samples[name]}
		if e.Frequency > 0 {
			event.Sampling = fmt.Sprintf("%d Hz", e.Frequency)
		}
		switch {
		case e.Has(perfdata.SampleStackUser):
			event.CallGraph = fmt.Sprintf("dwarf,%d", e.StackSize)
		case e.LBRStacks:
			event.CallGraph = "lbr"
		case e.UserChains:
			event.CallGraph = "fp"
		}
		all = append(all, event)
	}
	return all
}

func processes(p *model.Profile) []Process {
	byThread := make([]int64, len(p.Threads))
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		byThread[s.Thread] += s.Count
	}
	all := []Process{}
	index, most, seen := map[int32]int{}, map[int32]int64{}, map[[2]int32]bool{}
	for id, t := range p.Threads {
		n := byThread[id]
		if n == 0 {
			continue
		}
		if _, known := index[t.PID]; !known {
			index[t.PID] = len(all)
			all = append(all, Process{PID: t.PID})
		}
		process := &all[index[t.PID]]
		process.Samples += n
		if n > most[t.PID] {
			most[t.PID] = n
			process.Comm = t.Comm
		}
		if key := [2]int32{t.PID, t.TID}; !seen[key] {
			seen[key] = true
			process.Threads++
		}
	}
	slices.SortStableFunc(all, func(a, b Process) int { return cmp.Compare(b.Samples, a.Samples) })
	return all
}

func commands(processes []Process) []Command {
	all := []Command{}
	index := map[string]int{}
	for _, process := range processes {
		if _, known := index[process.Comm]; !known {
			index[process.Comm] = len(all)
			all = append(all, Command{Comm: process.Comm})
		}
		command := &all[index[process.Comm]]
		command.PIDs = append(command.PIDs, process.PID)
		command.Threads += process.Threads
		command.Samples += process.Samples
	}
	slices.SortStableFunc(all, func(a, b Command) int { return cmp.Compare(b.Samples, a.Samples) })
	return all
}

func binary(use symbolize.Usage) Binary {
	m := use.Module
	b := Binary{Path: m.Path, Samples: use.Samples, Self: use.Leaves, Tables: []string{}, Symbols: []string{}}
	m.Guard(func() {
		b.BuildID = hex.EncodeToString(m.BuildID())
		sources := m.Sources(use.Unnamed < use.Samples)
		b.Found = sources.Found
		b.DebugFile = sources.DebugFile
		b.Tables = sources.Tables
		b.Symbols = sources.Symbols
	})
	for _, note := range m.Notes() {
		label := [...]string{find.Rejected: "not used: ", find.Unverified: "unverified: ", find.Damaged: "damaged: "}[note.Trouble]
		b.Notes = append(b.Notes, label+note.Detail)
	}
	slices.Sort(b.Notes)
	return b
}
