package find

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

// A jitSearch finds the map or the jitdump of one process. Neither has an id,
// and process ids come round again, so it goes by a file's times and owner.
type jitSearch struct {
	rec     *Recording
	process *Process
	ended   uint64 // as far as is known yet
	now     running
	notes   *Notes
	// rejected says that some file was found and not taken.
	rejected bool
}

func (s *jitSearch) reject(why string) {
	s.notes.Add(Rejected, why)
	s.rejected = true
}

// A jitPlace is where a file may be.
type jitPlace struct {
	root, path string // no link may lead out of root, if that is set
	original   bool   // the process wrote it here, so it is no copy
}

func (p jitPlace) String() string { return filepath.Join(p.root, p.path) }

func (s *jitSearch) places(name, inNamespace string) (places []jitPlace) {
	r, search := s.rec, &s.rec.finder.search
	if s.now.same {
		places = append(places, jitPlace{fmt.Sprintf("/proc/%d/root", s.process.PID), under(".", inNamespace), true})
	}
	if s.process != nil {
		places = append(places, s.process.held.places(name)...)
	}
	if search.SymFS != "" || !r.isForeign() {
		// A jitdump lies beside its recording from the start, and the two are copied to and fro together.
		places = append(places, jitPlace{"", r.finder.recorded(name), search.SymFS == "" && path.Ext(name) == ".map"})
	}
	for _, dir := range append([]string{r.dir}, search.DebugDirs...) {
		if dir != "" {
			places = append(places, jitPlace{path: under(dir, path.Base(name))})
		}
	}
	return places
}

// first offers each file that may be the process's to take, until that accepts one.
func (s *jitSearch) first(name, inNamespace string, take func(file *mmap.File, place jitPlace) error) {
	var tried []fs.FileInfo
	for _, place := range s.places(name, inNamespace) {
		file, err := place.open()
		if err != nil {
			// What cannot be reached through /proc may be at its plain path.
			if !errors.Is(err, fs.ErrNotExist) && place.root == "" {
				s.reject(err.Error())
			}
			continue
		}
		s.rec.finder.onClose(file.Close)
		// A recording in /tmp does not make a copy of a map that was refused there.
		if slices.ContainsFunc(tried, func(other fs.FileInfo) bool { return os.SameFile(other, file.Info) }) {
			continue
		}
		tried = append(tried, file.Info)
		err = cmp.Or(s.checkTime(file.Info.ModTime(), place.original), s.checkOwner(file.Info, place))
		if err == nil {
			err = take(file, place)
		}
		if err == nil {
			if s.rec.isStream() && s.ended == 0 {
				s.process.held.holdFile(s.rec.finder, name, place, file.Info)
			}
			return
		}
		s.reject(fmt.Sprintf("%s: %v", place, err))
	}
}

// open refuses a link by which one user could have another's file read.
func (p jitPlace) open() (*mmap.File, error) {
	link, err := os.Lstat(p.String())
	if err != nil {
		return nil, err
	}
	file, err := mmap.Open(p.String())
	if err != nil || os.SameFile(link, file.Info) {
		return file, err
	}
	if p.root == "" && (isTrusted(Owner(link)) || Owner(link) == Owner(file.Info)) {
		return file, nil
	}
	file.Close()
	return nil, fmt.Errorf("%s: it is a link that user %d made", p, Owner(link))
}

func isTrusted(user int) bool { return user == 0 || user == os.Geteuid() }

// slack is how far a file's time can lag: the kernel takes it from a coarse clock, and archives drop the fraction.
func slack(t time.Time) time.Duration {
	if t.Nanosecond() == 0 {
		return 2 * time.Second
	}
	return 30 * time.Millisecond
}

// isBefore reports whether a time is known to be before the process began.
func (s *jitSearch) isBefore(t time.Time) bool {
	earliest, _ := s.rec.wall.Bounds(s.process.Began)
	switch {
	case s.process.Began != 0:
	case s.now.same:
		earliest = s.now.started
	case !s.rec.isLocal():
		return false
	case earliest.After(sinceBoot(0)): // perf's clock stands still while the machine sleeps
		earliest = sinceBoot(0)
	}
	return !earliest.IsZero() && t.Add(slack(t)).Before(earliest)
}

// isAfter reports whether a time is known to be after the process ended.
func (s *jitSearch) isAfter(t time.Time) bool {
	var latest time.Time
	switch {
	case s.ended != 0:
		_, latest = s.rec.wall.Bounds(s.ended)
	case !s.now.same:
		latest = s.now.started // of the next process with its id
	}
	return !latest.IsZero() && t.After(latest.Add(time.Millisecond))
}

func (s *jitSearch) checkTime(written time.Time, original bool) error {
	switch {
	case s.isBefore(written):
		return errors.New("it is older than its process")
	case original && s.isAfter(written):
		return errors.New("it was written after its process ended")
	}
	return nil
}

// checkOwner judges a file in a folder where anyone can put one.
func (s *jitSearch) checkOwner(info fs.FileInfo, place jitPlace) error {
	owner, p := Owner(info), s.process
	dir, err := os.Stat(filepath.Dir(place.String()))
	switch {
	case err == nil && dir.Mode()&0o002 == 0, isTrusted(owner), slices.Contains(s.now.users, owner), owner == p.Recorder:
		return nil
	case s.now.same, p.ByPerf && p.Recorder != NoUser && s.rec.isLocal():
		return fmt.Errorf("it belongs to user %d, who did not start the process", owner)
	case s.isAfter(placed(info)):
		return fmt.Errorf("it belongs to user %d, and was put there after its process ended", owner)
	}
	// A recording has no user ids. What is left is a file that someone made while the process ran.
	return nil
}
