package module

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// A Witness is a place in a module that the samples show, whatever file stands for it.
type Witness struct {
	Offset uint64
	Kind   WitnessKind
	// Misled says that the file in use led from it to no code, or has a call there that cannot reach the callee.
	Misled bool
}

// A WitnessKind is how an address was come by.
type WitnessKind uint8

// The kinds of Witness.
const (
	Sampled  WitnessKind = iota
	Returned             // a return address in a stack
	Dropped              // one that a walk did not believe, or of a chain that broke
	numWitnessKinds
)

// A fit is how many witnesses of each kind a file's code could be checked against, and how many of them it failed.
type fit struct{ checked, failed [numWitnessKinds]int }

// ample is how many witnesses make it safe to say that the code is that which ran.
const ample = 32

func (f *fit) sums() (checked, failed int) {
	for kind := range numWitnessKinds {
		checked += f.checked[kind]
		failed += f.failed[kind]
	}
	return checked, failed
}

// refutes reports whether the failures are more than the right file can have. It has a few, where a
// table is wrong or code has data in it, so a file that nothing else speaks against is allowed more.
func (f *fit) refutes(s standing) bool {
	for kind, tolerance := range [...]int{Sampled: 16, Returned: 4} {
		checked, failed := f.checked[kind], f.failed[kind]
		if s == doubtful && tolerance*failed > checked || failed >= 2 && 4*failed > checked {
			return true
		}
	}
	// A chain through code without frame pointers has some junk in any file.
	return f.failed[Dropped] >= 8 && 2*f.failed[Dropped] > f.checked[Dropped]+f.checked[Returned]
}

// fit checks the witnesses: in the right file, return addresses follow calls and sampled addresses start instructions.
func (b *Binary) fit(witnesses []Witness, inUse bool) (f fit) {
	for _, w := range witnesses {
		w.Misled = w.Misled && inUse
		if ok, known := b.explains(w); known {
			f.checked[w.Kind]++
			if !ok {
				f.failed[w.Kind]++
			}
		}
	}
	return f
}

func (b *Binary) explains(w Witness) (ok, known bool) {
	addr, loaded := b.File.Address(w.Offset)
	switch {
	case !loaded || b.File.Load(addr).Flags&elf.PF_X == 0:
		return false, w.Kind != Dropped
	case w.Kind != Sampled:
		_, ok = b.Code.CallBefore(addr)
		if ok || w.Kind == Returned {
			return ok && !w.Misled, true
		}
		f, inFunction := b.Function(addr)
		return false, inFunction && f.Start != addr&^1 && f.Start != addr // or it is only a pointer to a function
	case !b.Code.VariesInLength():
		return false, w.Misled
	}
	if fde, _, ok := b.FDE(addr); ok && !fde.IsSignal() { // which starts a byte early
		return b.Code.StartsInstruction(fde.Start, addr)
	}
	if f, ok := b.Function(addr); ok && f.Sized {
		return b.Code.StartsInstruction(f.Start, addr)
	}
	return false, false
}

// WantsWitnesses returns how many of each kind Verify can use: none if the module has no file or a proved one.
func (m *Module) WantsWitnesses() int {
	switch {
	case m.Kind != File || m.IsJIT() || m.Binary() == nil || m.Binary().Arch == frame.UnknownArch:
		return 0
	case m.finalStanding() == doubtful:
		return 512
	case m.finalStanding() == probable:
		return ample
	}
	return 0
}

// finalStanding takes in what only the whole recording shows.
func (m *Module) finalStanding() standing {
	switch {
	case m.standing == unlessAlone && m.rec.lastMapper != m.pid,
		m.standing == probable && m.rec.paths[m.Path].contested: // one id cannot vouch for two files
		return doubtful
	case m.standing == unlessAlone:
		return probable
	}
	return m.standing
}

// Verify is the last check of a module's file, after all samples are walked. It reports false if it
// has refused the file: Binary then returns nil, and what was unwound by the file must be dropped.
func (m *Module) Verify(witnesses []Witness) bool {
	if m.Kind != File || m.Binary() == nil {
		return true
	}
	var why string
	m.Guard(func() { why = m.objection(witnesses) })
	if why != "" {
		m.Note(Rejected, m.binary.File.Path+": "+why)
		m.refused.Store(true)
	}
	return why == ""
}

// objection returns why the file must be refused, or "".
func (m *Module) objection(witnesses []Witness) string {
	file, s := m.binary.File, m.finalStanding()
	if now, err := os.Stat(file.Path); err == nil && os.SameFile(now, file.Info) && !isSameVersion(now, file.Info) {
		return "it was written over while it was being read"
	}
	if s == proved {
		return ""
	}
	f := m.binary.fit(witnesses, true)
	checked, failed := f.sums()
	if len(m.ids) > 1 {
		if why := m.compareBuilds(failed, witnesses); why != "" {
			return why
		}
	}
	if f.refutes(s) {
		return fmt.Sprintf("it is another build: its code does not fit %d of %d sampled addresses", failed, checked)
	}
	if s == doubtful && checked-failed < ample {
		m.Note(Unverified, file.Path)
	}
	return ""
}

// Choices has the build ids that the samples chose, for files whose path has several in the header.
type Choices map[key][]byte

// Chosen returns the builds that fit the samples better than those that were walked. With them
// in Search.Chosen, a second reading of the same recordings unwinds what this one had to refuse.
func (s *Set) Chosen() Choices { return s.chosen }

// compareBuilds serves a path that had several builds, as in containers. The header does not say which process ran which.
func (m *Module) compareBuilds(least int, witnesses []Witness) string {
	best, tied := m.binary.File.BuildID, false
	for _, id := range m.ids {
		if sameID(m.binary.File.BuildID, id) {
			continue
		}
		rival := &Module{Kind: File, Path: m.Path, rec: m.rec, ids: [][]byte{id}, pid: m.pid}
		f := rival.first(rival.binaryPaths, func(f *elffile.File) error {
			if exact, _ := m.layout(f); !exact {
				return errSkip
			}
			return rival.checkID(f)
		})
		if f == nil {
			continue
		}
		rivalFit := newBinary(rival, f).fit(witnesses, false)
		switch _, failed := rivalFit.sums(); {
		case failed < least:
			best, least, tied = f.BuildID, failed, false
		case failed == least:
			tied = true
		}
	}
	switch {
	case tied:
		return fmt.Sprintf("%d builds ran under its path, and the samples do not tell which this process had", len(m.ids))
	case !bytes.Equal(best, m.binary.File.BuildID):
		m.rec.set.chosen[m.key] = slices.Clone(best)
		return "another build that ran under its path fits the samples better"
	}
	return ""
}

// Absorb takes over the notes of a module that has the same Binary, and that it will stand for.
func (m *Module) Absorb(other *Module) {
	other.mu.Lock()
	notes := slices.Clone(other.notes)
	other.mu.Unlock()
	for _, note := range notes {
		m.Note(note.Trouble, note.Detail)
	}
}
