package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// A Root is something known of a thread that can stand above its stacks.
type Root string

// The roots.
const (
	RootComm   Root = "comm"
	RootPID    Root = "pid"
	RootThread Root = "thread"
	RootCgroup Root = "cgroup"
)

// name returns the name of a thread's root frame, or "" if the profile does not say.
func (r Root) name(t *space.Thread) string {
	switch {
	case r == RootComm:
		return t.Comm
	case r == RootCgroup:
		return t.Cgroup
	case t.PID == 0 && t.TID == 0 && t.Comm == "": // from a saved profile without labels
		return ""
	case r == RootPID:
		return fmt.Sprintf("pid %d", t.PID)
	}
	return fmt.Sprintf("thread %d", t.TID)
}

// Knows reports whether any of the profile's threads has such a root.
func (p *Profile) Knows(root Root) bool {
	return slices.ContainsFunc(p.Threads, func(t *space.Thread) bool { return root.name(t) != "" })
}

// AddRoots puts frames above each stack and its markers, the first root outermost.
func (p *Profile) AddRoots(roots []Root) {
	functions := make(map[string]bool, len(p.Functions))
	for i := range p.Functions {
		functions[p.Functions[i].Name] = true
	}
	locations := map[string]uint32{}
	p.RootLocations = make([][]uint32, len(p.Threads))
	for i := range p.Stacks.Len() {
		thread := p.Stacks.At(i).Thread
		if p.RootLocations[thread] != nil {
			continue
		}
		for _, root := range slices.Backward(roots) {
			name := root.name(p.Threads[thread])
			// A program called "main" must not share a row with that function, nor any pass for a marker.
			if functions[name] || root == RootComm && strings.HasPrefix(name, "[") {
				name = fmt.Sprintf("%s %s", root, name)
			}
			name = cmp.Or(name, fmt.Sprintf("[no %s]", root))
			if locations[name] == 0 {
				locations[name] = p.AddMarker(name)
			}
			p.RootLocations[thread] = append(p.RootLocations[thread], locations[name])
		}
	}
}
