package find

import (
	"cmp"
	"time"

	"github.com/perfunwind/perfunwind/perfdata"
)

// An inode is a file as a mapping names it. perf has no generation for a mapping that is older than the recording.
type inode struct {
	number, generation uint64
	major, minor       uint32 // only where there is no generation, since each mount of an image has its own device
}

func inodeOf(m *perfdata.Mmap) inode {
	if m.Generation != 0 {
		return inode{number: m.Inode, generation: m.Generation}
	}
	return inode{number: m.Inode, major: m.Major, minor: m.Minor}
}

func (a inode) differs(b inode) bool {
	return a.number != b.number || (a.generation == 0) == (b.generation == 0) && a != b
}

// A stamp is what a file system says of a file. It is zero if there is none.
type stamp struct {
	inode
	links uint32
	// Copying tools can set modified. born is changed where the file system does not keep it.
	born, modified, changed time.Time
}

// holds reports whether the file has an inode's number. overlayfs can put its layer in the upper bits.
func (s *stamp) holds(in inode) bool { return in.number != 0 && uint32(s.number) == uint32(in.number) }

// written returns when the contents were last written, as far as their times show.
func (s *stamp) written() time.Time {
	if s.modified.After(s.changed) { // a time in the future was set, not earned
		return s.changed
	}
	return s.modified
}

// A history is what has become of a path since it was mapped.
type history uint8

const (
	unknownFile history = iota // inodes say nothing here
	missingFile
	untouched
	// touched is the mapped file, which may have been written over by a tool that keeps times, such as "cp -p".
	touched
	rewritten      // the mapped file, written over before perf ended
	rewrittenLater // or after that
	otherFile
	otherAtEnd // another file, which had the path when perf ended
)

func (h history) isMappedFile() bool { return h >= untouched && h < otherFile }

// isAfter reports whether a time is surely later than a mapping's.
func (r *Recording) isAfter(when time.Time, mappedAt uint64) bool {
	const unknown = 1 << 62
	return r.wall.After(when, cmp.Or(mappedAt, r.wall.First, unknown))
}

// isRewritten reports whether a file is a mapped one whose contents are newer than the mapping.
func (r *Recording) isRewritten(s stamp, mapped inode, mappedAt uint64) bool {
	return s.holds(mapped) && r.isAfter(s.written(), mappedAt)
}

// historyOf compares the file at a path with the first mapping.
func (f *File) historyOf(path string) history {
	r := f.rec
	if f.idMapped || !r.seesFiles() {
		return unknownFile
	}
	if f.held != nil && path == f.held.copied() {
		return f.held.history
	}
	s := stampOf(path)
	if s.number == 0 {
		return missingFile
	}
	switch compareInode(path, &s, f.inode) {
	case untouched:
		return f.historyOfMapped(&s)
	case otherFile:
		return f.historyOfOther(&s)
	}
	if !r.isStream() && s.written().After(r.written) {
		return rewrittenLater
	}
	return unknownFile
}

func (f *File) historyOfMapped(s *stamp) history {
	r := f.rec
	if r.isRewritten(*s, f.inode, f.mappedAt) {
		if s.written().After(r.wall.End()) {
			return rewrittenLater
		}
		return rewritten
	}
	// Any change of owner, mode or links hides a write, and perf itself links a file into its cache. So
	// such a change counts only if the file's times are another's, or if it is not explained by a link.
	suspect := s.modified.Before(s.born) || s.links == 1
	if suspect && !IsSystem(f.path) && r.isAfter(s.changed, f.mappedAt) { // package managers replace files whole
		return touched
	}
	return untouched
}

func (f *File) historyOfOther(s *stamp) history {
	r := f.rec
	if !r.isLocal() || r.wall.Last == 0 {
		return otherFile
	}
	end := r.wall.End()
	if r.isAfter(s.born, f.mappedAt) && !s.born.After(end) {
		return otherAtEnd
	}
	// An older file could also be on another machine of the same name, which only the clock rules out.
	if thisBoot, _ := r.wall.Bounds(r.wall.Last); !thisBoot.IsZero() && !s.changed.After(end) {
		return otherAtEnd
	}
	return otherFile
}
