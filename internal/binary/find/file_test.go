package find_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
)

// An outcome is what the search for one mapping found.
type outcome struct {
	*find.File
	finder *find.Finder
	binary *object.Binary
	notes  *find.Notes
}

// open looks for a mapping's file in a recording whose header has ids for it.
func open(t *testing.T, search find.Search, m *perfdata.Mmap, ids ...[]byte) outcome {
	reader := spin.Reader(t)
	if len(ids) > 0 {
		reader.BuildIDs[string(m.Path)] = ids
	}
	o := outcome{finder: find.New(t.Context(), search), notes: new(find.Notes)}
	t.Cleanup(o.finder.Close)
	rec := o.finder.Recording(reader, find.Origin{})
	o.File = rec.File(rec.Mapped(m, string(m.Path)), m, o.notes)
	o.binary = o.Open()
	return o
}

func (o outcome) wantID(t *testing.T, id []byte) {
	t.Helper()
	if o.binary == nil || !bytes.Equal(o.binary.File.BuildID, id) {
		t.Fatalf("the file with id %x was not found; notes: %v", id, o.notes.All())
	}
}

func wantNote(t *testing.T, notes []find.Note, why string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(notes), why) {
		t.Errorf("no note says %q: %v", why, notes)
	}
}

func (o outcome) wantRefused(t *testing.T, why string) {
	t.Helper()
	if o.binary != nil {
		t.Fatalf("%s was taken", o.binary.File.Path)
	}
	wantNote(t, o.notes.All(), why)
}

func TestPlacesOfAReplacedFile(t *testing.T) {
	program, dir := spin.Build(t, testenv.Temp(t, "program")), t.TempDir()
	m, id := spin.Mapping(t, program), spin.BuildID(t, program)
	open(t, find.Search{}, m, id).wantID(t, id)

	cached := filepath.Join(dir, "cache", ".build-id", fmt.Sprintf("%x/%x", id[:1], id[1:]))
	spin.Shell(t, `install -D "$1" "$2/root$1"; install -D "$1" "$2/flat/program"; install -D "$1" "$3/elf"`, program, dir, cached)
	spin.Build(t, program, "-Dspin=twin")
	open(t, find.Search{}, m, id).wantRefused(t, "its build id is")

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, cached+"/elf") }))
	defer server.Close()
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	for _, search := range []find.Search{
		{SymFS: dir + "/root"}, {DebugDirs: []string{dir + "/root"}}, {DebugDirs: []string{dir + "/flat"}}, {BuildIDDir: dir + "/cache"},
		{Debuginfod: debuginfod.New([]string{server.URL}, nil)},
	} {
		open(t, search, m, id).wantID(t, id)
	}
}

func TestPathThatIsNoLongerAFile(t *testing.T) {
	program := spin.Build(t, testenv.Temp(t, "program"))
	m := spin.Mapping(t, program)
	for script, why := range map[string]string{
		`mkfifo "$1"`: "not a regular file", `mkdir "$1"`: "not a regular file", `ln -s /dev/zero "$1"`: "not a regular file",
		`ln -s "$1" "$1"`: "symbolic links", `touch "$1"`: "not an ELF file",
	} {
		spin.Shell(t, `rm -r "$1"; `+script, program)
		open(t, find.Search{}, m).wantRefused(t, why)
	}
}

func TestFileWithoutAnID(t *testing.T) {
	m := spin.Mapping(t, spin.Build(t, testenv.Temp(t, "program")))
	got := open(t, find.Search{}, m)
	if got.WantsWitnesses() == 0 || !got.Verify(nil) {
		t.Error("it must want samples, and pass without any")
	}
	if notes := got.notes.All(); len(notes) != 1 || notes[0].Trouble != find.Unverified {
		t.Errorf("the notes are %v, want one that it is unverified", notes)
	}
	m.Length += 1 << 20
	open(t, find.Search{}, m).wantRefused(t, "not laid out as recorded")
}

func TestSamplesChooseAmongBuilds(t *testing.T) {
	dir := t.TempDir()
	ran, other := spin.Build(t, filepath.Join(dir, "program")), spin.Build(t, testenv.Temp(t, "program"), "-O0")
	var witnesses []fit.Witness
	bias := spin.Bias(t, ran)
	for _, in := range spin.Disassemble(t, ran) {
		if in.IsCall() {
			witnesses = append(witnesses, fit.Witness{Offset: in.Next - bias, Kind: fit.Returned})
		}
	}
	m, ids := spin.Mapping(t, other), [][]byte{spin.BuildID(t, other), spin.BuildID(t, ran)}
	first := open(t, find.Search{DebugDirs: []string{dir}}, m, ids...)
	first.wantID(t, ids[0])
	if first.Verify(witnesses) {
		t.Error("the build that did not run has passed")
	}
	second := open(t, find.Search{DebugDirs: []string{dir}, Chosen: first.finder.Chosen()}, m, ids...)
	second.wantID(t, ids[1])
	if !second.Verify(witnesses) {
		t.Errorf("the build that ran was refused: %v", second.notes.All())
	}
}

func TestDebugFileOfAnotherBuild(t *testing.T) {
	for flag, why := range map[string]string{"-Wl,--build-id": "another build", "-Wl,--build-id=none": "checksum"} {
		program, debug := spin.Split(t, flag)
		m, search := spin.Mapping(t, program), find.Search{DebugDirs: []string{filepath.Dir(debug)}}
		if got := open(t, search, m).binary.DebugFile(); got == nil || got.Path != debug {
			t.Errorf("%s: %s was not found", flag, debug)
		}
		_, other := spin.Split(t, flag, "-Dspin=twin")
		spin.Shell(t, `mv "$1" "$2"`, other, debug)
		got := open(t, search, m)
		if got.binary.DebugFile() != nil {
			t.Errorf("%s: the twin's debug file was taken", flag)
		}
		wantNote(t, got.BinaryNotes(), why)
	}
}

func TestAbsoluteLinksStayInSymFS(t *testing.T) {
	program, debug := spin.Split(t)
	m, id := spin.Mapping(t, program), spin.BuildID(t, program)
	root, elsewhere := t.TempDir(), t.TempDir()
	spin.Shell(t, `mkdir -p "$1$2" "$1$(dirname "$3")"; ln -s "$2" "$1$3"
		cp "$4" "$1$2"; cp "$5" "$1$2/real.debug"; ln -s "$2/real.debug" "$1$2/program.debug"`,
		root, elsewhere, filepath.Dir(program), program, debug)
	twin := spin.Build(t, filepath.Join(elsewhere, "program"), "-Dspin=twin")
	for _, got := range []outcome{open(t, find.Search{SymFS: root}, m, id), open(t, find.Search{SymFS: root}, m)} {
		got.wantID(t, id)
		if got.binary.DebugFile() == nil {
			t.Error("the debug file was not found")
		}
	}

	// A tree of links to this machine's files is followed only where an id can check them.
	links := t.TempDir()
	spin.Shell(t, `mkdir -p "$1$(dirname "$2")"; ln -s "$3" "$1$2"`, links, program, twin)
	if open(t, find.Search{SymFS: links}, m).binary != nil {
		t.Error("a link led out of the root")
	}
	spin.Shell(t, `ln -sf "$2" "$1$2"`, links, program)
	open(t, find.Search{SymFS: links}, m, id).wantID(t, id)
}
