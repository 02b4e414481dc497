package find

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// WantsWitnesses returns how many of each kind Verify can use: none if the file that Open found is proved.
func (f *File) WantsWitnesses() int {
	if f.found.Arch == frame.UnknownArch {
		return 0
	}
	switch f.finalStanding() {
	case doubtful:
		return 512
	case probable:
		return fit.Ample
	}
	return 0
}

// finalStanding takes in what only the whole recording shows.
func (f *File) finalStanding() standing {
	return max(f.ownStanding(), f.key.moved)
}

func (f *File) ownStanding() standing {
	switch {
	case f.standing == unlessAlone && f.rec.lastMapper != f.pid,
		f.standing == probable && f.rec.paths[f.path].contested: // one id cannot vouch for two files
		return doubtful
	case f.standing == unlessAlone:
		return probable
	}
	return f.standing
}

// Verify is the last check of the file that Open found, after all samples are walked. It reports whether it passes.
func (f *File) Verify(witnesses []fit.Witness) bool {
	var why string
	f.notes.Guard(func() { why = f.objection(witnesses) })
	if why != "" {
		f.notes.Add(Rejected, f.found.File.Path+": "+why)
		f.refused = true
	}
	return why == ""
}

// objection returns why the file must be refused, or "".
func (f *File) objection(witnesses []fit.Witness) string {
	file, standing := f.found.File, f.finalStanding()
	if now, err := os.Stat(f.readAt); err == nil && os.SameFile(now, file.Info) && !isUnchanged(now, file.Info) {
		return "it was written over while it was being read"
	}
	if standing == proved {
		return ""
	}
	if file.IsDebugOnly() && !f.idMapped && f.rec.paths[f.path].contested {
		return "several files ran under its path, and a debug file has no code to tell them by"
	}
	score := fit.Check(f.found.Binary, witnesses, true)
	if len(f.ids) > 1 {
		if why := f.compareBuilds(score.Failed(), witnesses); why != "" {
			return why
		}
	}
	if score.Refutes(standing == doubtful) {
		return fmt.Sprintf("it is another build: its code does not fit %d of %d sampled addresses", score.Failed(), score.Checked())
	}
	if standing == doubtful && score.Checked()-score.Failed() < fit.Ample {
		f.notes.Add(Unverified, file.Path)
	}
	return ""
}

// Choices has the build ids that the samples chose, for files whose path has several in the header.
type Choices map[FileKey][]byte

// Chosen returns the builds that fit the samples better than those that were walked. With them
// in Search.Chosen, a second reading of the same recordings unwinds what this one had to refuse.
func (f *Finder) Chosen() Choices { return f.chosen }

// compareBuilds serves a path that had several builds, as in containers. The header does not say which process ran which.
// least is how many witnesses the file in use failed.
func (f *File) compareBuilds(least int, witnesses []fit.Witness) string {
	inUse := f.found.File.BuildID
	best, tied := inUse, false
	for _, id := range f.ids {
		if sameID(inUse, id) {
			continue
		}
		rival := f.openRival(id)
		if rival == nil {
			continue
		}
		switch failed := fit.Check(rival, witnesses, false).Failed(); {
		case failed < least:
			best = rival.File.BuildID
			least = failed
			tied = false
		case failed == least:
			tied = true
		}
	}
	switch {
	case tied:
		return fmt.Sprintf("%d builds ran under its path, and the samples do not tell which this process had", len(f.ids))
	case !bytes.Equal(best, inUse):
		f.rec.finder.chosen[f.key] = slices.Clone(best)
		return "another build that ran under its path fits the samples better"
	}
	return ""
}

// openRival returns another build of the file, if one is found that is laid out as the mapping.
func (f *File) openRival(id []byte) *object.Binary {
	rival := &File{rec: f.rec, notes: new(Notes), key: f.key, mapping: f.mapping, ids: buildIDs{id}}
	file := rival.first(func(file *elffile.File) error {
		if exact, _ := f.layout(file); !exact {
			return errSkip
		}
		return rival.ids.check(file)
	})
	if file == nil {
		return nil
	}
	return f.rec.finder.mappedBinary(f.path, file, rival.notes)
}
