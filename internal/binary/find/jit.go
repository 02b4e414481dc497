package find

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/perfdata"
)

// JIT is the search for what a runtime wrote about a process's code.
//
// Each file is looked for twice. The walk needs it before the process is known to have ended,
// and in a stream before it is whole. Names come only from the final search, which must wait
// until the recording has been read. Each function among the fields searches on its first call.
type JIT struct {
	Map, FinalMap   func() *jit.Map  // empty if there is none
	Dump, FinalDump func() *jit.Dump // nil if there is none

	rec       *Recording
	notes     *Notes
	process   *Process
	dumpPath  string
	announced uint64 // when the process mapped its dump, or 0

	mapInfo, dumpInfo fs.FileInfo // of the first search's files
	growing           growingMap
	found             atomic.Bool
}

// noNames is the map of a process that has none.
var noNames = jit.ParseMap(nil)

// JIT returns the search for a process's files. dump is the mapping of its jitdump file, or nil.
func (r *Recording) JIT(p *Process, dump *perfdata.Mmap, notes *Notes) *JIT {
	noDump := func() *jit.Dump { return nil }
	j := &JIT{Dump: noDump, FinalDump: noDump, rec: r, process: p, notes: notes}
	j.Map = sync.OnceValue(j.firstMap)
	j.FinalMap = sync.OnceValue(j.finalMap)
	if dump != nil {
		j.dumpPath = string(dump.Path)
		j.announced = dump.Time
		j.Dump = sync.OnceValue(j.firstDump)
		j.FinalDump = sync.OnceValue(j.finalDump)
	}
	j.holdFolders()
	return j
}

// MayHaveMap reports whether a process has a map, or can still write one.
func (r *Recording) MayHaveMap(pid int32) bool {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist)
	}
	if !r.isForeign() && exists(fmt.Sprint("/proc/", pid)) {
		return true
	}
	search := jitSearch{rec: r}
	return slices.ContainsFunc(search.places(mapPath(fmt.Sprint(pid)), ""), func(p jitPlace) bool { return exists(p.String()) })
}

// Found reports whether a final search has found a file.
func (j *JIT) Found() bool { return j.found.Load() }

// IsTimed reports whether the recording is on the jitdump's clock.
func (j *JIT) IsTimed() bool { return IsMonotonic(j.rec.reader.Events[0], j.announced) }

// DumpGrew reports whether the jitdump was still being written while a stream was read.
func (j *JIT) DumpGrew() bool {
	return j.FinalDump() != nil && j.rec.isStream() && j.FinalDump() != j.Dump()
}

// IsMonotonic reports whether a record's time is on the clock of jitdumps, and not perf's own or the calendar's.
func IsMonotonic(e *perfdata.Event, time uint64) bool { return e.NamedClock && time < 1<<60 }

// firstSearch keeps no notes, since the final one will make them again.
func (j *JIT) firstSearch() *jitSearch {
	return &jitSearch{rec: j.rec, process: j.process, notes: new(Notes), now: j.rec.running(j.process)}
}

func (j *JIT) finalSearch() *jitSearch {
	s := &jitSearch{rec: j.rec, process: j.process, notes: j.notes, ended: j.process.Ended}
	if s.ended == 0 {
		s.now = j.rec.running(j.process)
	}
	return s
}

func mapPath(pid string) string { return "/tmp/perf-" + pid + ".map" }

// findMap gives take the first file that can be the process's map.
func (j *JIT) findMap(s *jitSearch, take func(*mmap.File, jitPlace)) {
	// A process in a container names the file by the id that it has in there.
	pid := fmt.Sprint(j.process.PID)
	j.notes.Guard(func() {
		s.first(mapPath(pid), mapPath(cmp.Or(s.now.innerPID, pid)), func(file *mmap.File, place jitPlace) error {
			take(file, place)
			return nil
		})
	})
}

func (j *JIT) firstMap() *jit.Map {
	names := noNames
	j.findMap(j.firstSearch(), func(file *mmap.File, _ jitPlace) {
		names = jit.ParseMap(file.Data)
		j.mapInfo = file.Info
	})
	return names
}

func (j *JIT) finalMap() *jit.Map {
	names := noNames
	j.findMap(j.finalSearch(), func(file *mmap.File, place jitPlace) {
		names = j.Map()
		if !isUnchanged(j.mapInfo, file.Info) {
			names = jit.ParseMap(file.Data)
		}
		if err := names.Err(); err != nil {
			j.notes.Add(Damaged, fmt.Sprintf("%s: %v", place, err))
		}
		j.found.Store(true)
	})
	return names
}

// findDump returns the first jitdump that parse can read and that is the process's, or nil.
func (j *JIT) findDump(s *jitSearch, parse func(*mmap.File) (*jit.Dump, error)) (found *jit.Dump, info fs.FileInfo) {
	j.notes.Guard(func() {
		s.first(j.dumpPath, j.dumpPath, func(file *mmap.File, _ jitPlace) error {
			dump, err := parse(file)
			if err != nil {
				return err
			}
			if err := j.checkDump(s, dump, file.Info); err != nil {
				return err
			}
			found, info = dump, file.Info
			return nil
		})
		if found == nil && !s.rejected {
			s.reject(j.dumpPath + " was not found")
		}
	})
	return found, info
}

func (j *JIT) parseDump(file *mmap.File) (*jit.Dump, error) {
	return jit.ParseDump(file.Data, j.rec.cycles.Time)
}

func (j *JIT) firstDump() *jit.Dump {
	dump, info := j.findDump(j.firstSearch(), j.parseDump)
	j.dumpInfo = info
	return dump
}

func (j *JIT) finalDump() *jit.Dump {
	dump, _ := j.findDump(j.finalSearch(), func(file *mmap.File) (*jit.Dump, error) {
		// A finished recording is older than whatever the dump has gained.
		if j.Dump() != nil && os.SameFile(j.dumpInfo, file.Info) && (!j.rec.isStream() || isUnchanged(j.dumpInfo, file.Info)) {
			return j.Dump(), nil
		}
		return j.parseDump(file)
	})
	if dump != nil {
		j.found.Store(true)
	}
	return dump
}

// checkDump says why a jitdump's contents are not those of the process.
func (j *JIT) checkDump(s *jitSearch, dump *jit.Dump, info fs.FileInfo) error {
	p := s.process
	if dump.PID != 0 && dump.PID != p.PID && path.Base(j.dumpPath) != fmt.Sprintf("jit-%d.dump", dump.PID) {
		return fmt.Errorf("it is that of process %d", dump.PID)
	}
	const slack = 10e6 // nanoseconds
	first, last := dump.Span()
	var other bool
	switch timed := dump.Cycles || j.IsTimed(); {
	case timed && last != 0:
		other = last+slack < p.Began || s.ended != 0 && first > s.ended+slack
	case !dump.Created.IsZero():
		other = s.isBefore(dump.Created) || s.isAfter(dump.Created)
	default:
		// Its own times say nothing, so only a copy may be newer than the process.
		original, err := os.Stat(j.dumpPath)
		other = err == nil && s.rec.isLocal() && os.SameFile(original, info) && s.isAfter(info.ModTime())
	}
	if other {
		return errors.New("its times are those of another run")
	}
	return nil
}
