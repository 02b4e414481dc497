package find

import (
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A FileKey is the same for all mappings that one check of a file can answer for.
type FileKey struct {
	path, id string
	// A file that is not known by a mapped id is checked for each recording and inode, and
	// apart for the mappings that are older than its contents.
	recording int
	inode     inode
	stale     bool
	version   int // counts the changes to a file that is held
	member    member
	// moved is the best standing of code that was copied to anonymous memory, where it could be any code.
	moved standing
}

// whole returns what the keys of all parts and versions of a file have in common.
func (k FileKey) whole() FileKey {
	return FileKey{path: k.path, id: k.id, recording: k.recording, inode: k.inode}
}

// Path returns the file's recorded path. That of a zip's member is "ZIP!/NAME", as on Android.
func (k FileKey) Path() string {
	if k.member == (member{}) {
		return k.path
	}
	return k.path + "!/" + k.member.name
}

// Base returns the offset in the mapped file at which the binary starts.
func (k FileKey) Base() uint64 { return k.member.offset }

// A pathUse is what is known of all files that a recording mapped under one path.
type pathUse struct {
	first     inode
	contested bool  // it has held more than one
	now       stamp // of the file that it holds now, if inodes mean anything here
}

// Mapped takes in each mapping of a file, in order, and returns its key.
func (r *Recording) Mapped(m *perfdata.Mmap, path string) FileKey {
	r.lastMapper = m.PID
	if hasID(m) {
		return FileKey{path: path, id: string(m.BuildID)}
	}
	in := inodeOf(m)
	use, known := r.paths[path]
	if !known {
		use = &pathUse{first: in}
		r.paths[path] = use
	}
	use.contested = use.contested || use.first.differs(in)
	// While a stream is live, a file can change between two mappings.
	if r.seesFiles() && (!known || r.isStream() && !IsSystem(path)) {
		use.now = stampOf(path)
	}
	key, now := FileKey{path: path, recording: r.number, inode: in}, use.now
	if h := r.held[key]; h != nil && !IsSystem(path) {
		now = stampOf(h.path)
		key.version = h.version
		if !now.changed.Equal(h.stamp.changed) {
			key.version++
		}
	}
	key.stale = r.isRewritten(now, in, m.Time)
	key.member = r.memberAt(m, key)
	return key
}

// A mapping is what the first mapping of a file says of it.
type mapping struct {
	path        string
	recordedIDs buildIDs
	// idMapped says that the kernel read the id from the mapped file, where perf reads a header's by path when it ends.
	idMapped      bool
	pid           int32
	mappedAt      uint64
	inode         inode
	start, length uint64
	offset        uint64 // in the binary
}

// A File is the search for a file that processes mapped.
type File struct {
	mapping
	rec   *Recording
	notes *Notes
	key   FileKey
	ids   buildIDs // those of recordedIDs that can be believed
	held  *held    // or nil

	// Of what Open found:
	found    *sharedBinary
	readAt   string // its path, or that of its descriptor
	standing standing
	refused  bool // by Verify
}

// File returns the search for the file with a key, given its first mapping.
func (r *Recording) File(key FileKey, m *perfdata.Mmap, notes *Notes) *File {
	first := mapping{
		path: key.path, recordedIDs: r.ids(m, string(m.Path), key.path), idMapped: hasID(m),
		pid: m.PID, mappedAt: m.Time, inode: inodeOf(m), start: m.Start, length: m.Length, offset: m.Offset - key.Base(),
	}
	f := r.newFile(key, first, notes)
	if r.isLive(m) {
		f.hold()
	}
	return f
}

func (r *Recording) newFile(key FileKey, first mapping, notes *Notes) *File {
	f := &File{mapping: first, rec: r, notes: notes, key: key, ids: first.recordedIDs}
	if id, ok := r.finder.search.Chosen[key]; ok {
		f.ids = buildIDs{id}
	}
	return f
}

// MovedKey returns the key for the file's code once it has been copied to anonymous memory.
// The samples must then confirm it, and amply so unless the file is sure to be loaded still.
func (f *File) MovedKey(stillLoaded bool) FileKey {
	key := f.key
	key.moved = doubtful
	if stillLoaded {
		key.moved = probable
	}
	return key
}

// Moved returns the search for a MovedKey.
func (f *File) Moved(key FileKey, notes *Notes) *File {
	moved := f.rec.newFile(key, f.mapping, notes)
	moved.held = f.held
	return moved
}

// name returns the base name that a copy of the file would have.
func (f *File) name() string { return path.Base(strings.TrimPrefix(f.key.Path(), MemfdPrefix)) }

// IsSystem reports whether a path is where only a package manager puts files.
func IsSystem(path string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
	return slices.ContainsFunc([]string{"/usr/", "/lib", "/bin/", "/sbin/"}, starts) && !starts("/usr/local/")
}

// IsInjected reports whether a path is of a file in which "perf inject --jit" saved a function.
func IsInjected(name string) bool { return strings.HasPrefix(path.Base(name), "jitted-") }

// Open returns the first binary that can be the mapped one, or nil. It is called once, before the methods below.
func (f *File) Open() *object.Binary {
	if f.hasIDOfAnother() {
		f.ids = nil
	}
	file := f.first(f.check)
	if file == nil {
		file = f.openDebugOnly()
	}
	if file == nil {
		return nil
	}
	f.readAt = file.Path
	if f.held != nil && file.Path == f.held.best() {
		file.Path = f.held.source
	}
	f.found = f.rec.finder.share(f.key.Path(), file)
	return f.found.Binary
}

// RecordedID returns the build id of the code that ran, or nil if the recording does not say.
func (f *File) RecordedID() []byte {
	if f.refused && !f.idMapped {
		return nil
	}
	return f.ids.only()
}

// BinaryNotes returns the notes on what Open found, which other modules can have too.
func (f *File) BinaryNotes() []Note { return f.found.notes.All() }

// first opens the first file that check accepts.
func (f *File) first(check func(*elffile.File) error) *elffile.File {
	finder := f.rec.finder
	try := func(notes *Notes, paths ...string) *elffile.File {
		return finder.firstWith(f.key.member, slices.Values(paths), notes, check)
	}
	if f.held != nil {
		if file := try(new(Notes), f.held.best()); file != nil { // a descriptor's path would tell a user nothing
			return file
		}
	}
	// The recorded path nearly always has it, and working out the other places takes system calls.
	recorded := finder.recorded(f.path)
	if file := try(f.notes, recorded); file != nil {
		return file
	}
	if file := try(f.notes, slices.DeleteFunc(f.otherPlaces(), func(path string) bool { return path == recorded })...); file != nil {
		return file
	}
	return finder.firstWith(f.key.member, finder.thenFetched(f.stillMapped(), debuginfod.Executable, f.ids...), f.notes, check)
}

// otherPlaces returns where on this machine the file may be, apart from its recorded path.
func (f *File) otherPlaces() []string {
	finder, name := f.rec.finder, f.name()
	var paths []string
	if len(f.ids) > 0 && finder.search.SymFS != "" { // a tree of links to this machine's files
		paths = append(paths, under(finder.search.SymFS, f.path))
	}
	if f.rec.isLocal() {
		paths = append(paths, inProcess(f.pid, f.path, f.start, f.length)...)
	}
	for _, id := range f.ids {
		paths = append(paths, finder.cached(id, "elf")...)
	}
	if len(f.ids) > 0 { // elsewhere, only the build id shows that a file of the same name is the one
		for _, dir := range finder.search.DebugDirs {
			paths = append(paths, under(dir, f.path), under(dir, name))
		}
	}
	if IsInjected(f.path) && f.rec.dir != "" {
		paths = append(paths, under(f.rec.dir, name))
	}
	return paths
}

// A binaryKey is a file's recorded path, and its path here.
type binaryKey struct{ recorded, here string }

// A sharedBinary keeps its own notes, since any of the modules that use it may yet be refused.
type sharedBinary struct {
	*object.Binary
	notes *Notes
}

// share reads a file once, however many recordings and inodes led to it.
func (f *Finder) share(recorded string, file *elffile.File) *sharedBinary {
	key := binaryKey{recorded, file.Path}
	notes := new(Notes)
	b := &sharedBinary{f.mappedBinary(recorded, file, notes), notes}
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.binaries[key]; known != nil && isUnchanged(known.File.Info, file.Info) {
		file.Close()
		return known
	}
	f.binaries[key] = b
	return b
}

func (f *Finder) mappedBinary(recorded string, file *elffile.File, notes *Notes) *object.Binary {
	return object.New(file, &companions{finder: f, notes: notes, file: file, path: recorded, name: path.Base(recorded), mapped: true})
}
