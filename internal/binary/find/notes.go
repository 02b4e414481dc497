package find

import (
	"slices"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/work"
)

// A Note is something that went wrong with a module's files.
type Note struct {
	Trouble Trouble
	Detail  string
}

// Trouble is the kind of a Note.
type Trouble uint8

// The kinds of Trouble.
const (
	Rejected   Trouble = iota // a file was found and not used
	Unverified                // a file is in use that may not be the recorded one
	Damaged                   // a file could be read, or checked, only in part
)

// Notes is a set of notes, safe for concurrent use. The zero value is empty.
type Notes struct {
	mu   sync.Mutex
	list []Note
}

// Add records a problem, once.
func (n *Notes) Add(trouble Trouble, detail string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if note := (Note{trouble, detail}); !slices.Contains(n.list, note) {
		n.list = append(n.list, note)
	}
}

// All returns the notes so far, in order.
func (n *Notes) All() []Note {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.list)
}

// Guard runs f, which reads mapped files, and makes a note if one shrinks under it.
func (n *Notes) Guard(f func()) {
	if err := work.Guard(f); err != nil {
		n.Add(Damaged, err.Error())
	}
}
