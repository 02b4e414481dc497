package find_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeZip stores files, and returns where each one starts.
func writeZip(path string, files ...string) (offsets []uint64) {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, file := range files {
		entry := must(w.CreateHeader(&zip.FileHeader{Name: "lib/" + filepath.Base(file)}))
		must(0, w.Flush())
		offsets = append(offsets, uint64(data.Len()))
		must(entry.Write(must(os.ReadFile(file))))
	}
	must(0, w.Close())
	must(0, os.WriteFile(path, data.Bytes(), 0o644))
	return offsets
}

// A stream is a recording of this very process that is read while it is made.
type stream struct {
	t   *testing.T
	rec *find.Recording
}

func newStream(t *testing.T, search find.Search) stream {
	finder := find.New(t.Context(), search)
	t.Cleanup(finder.Close)
	return stream{t, finder.Recording(spin.Reader(t), find.Origin{})}
}

// mapNow returns a mapping of a file as the kernel would record it at this moment.
func (s stream) mapNow(path string) *perfdata.Mmap {
	m, stat := spin.Mapping(s.t, path), must(os.Stat(path)).Sys().(*syscall.Stat_t)
	var now unix.Timespec
	must(0, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	m.PID = int32(os.Getpid())
	m.Time = uint64(now.Nano())
	m.Inode = stat.Ino
	m.Major, m.Minor = unix.Major(stat.Dev), unix.Minor(stat.Dev)
	return m
}

func (s stream) search(m *perfdata.Mmap) (*outcome, find.FileKey) {
	o, key := &outcome{notes: new(find.Notes)}, s.rec.Mapped(m, string(m.Path))
	o.File = s.rec.File(key, m, o.notes)
	return o, key
}

func TestMembersOfAZip(t *testing.T) {
	files := []string{spin.Build(t, testenv.Temp(t, "one")), spin.Build(t, testenv.Temp(t, "two"), "-Dspin=twin")}
	archive := testenv.Temp(t, "app.bundle")
	s := newStream(t, find.Search{})
	var searches []*outcome
	for i, offset := range writeZip(archive, files...) {
		m := spin.Mapping(t, files[i])
		m.Path = []byte(archive)
		m.Offset += offset
		o, key := s.search(m)
		if want := archive + "!/lib/" + filepath.Base(files[i]); key.Path() != want || key.Base() != offset {
			t.Errorf("the mapping is of %s at %d, want %s at %d", key.Path(), key.Base(), want, offset)
		}
		open(t, find.Search{}, m).wantID(t, spin.BuildID(t, files[i]))
		searches = append(searches, o)
	}
	writeZip(archive, files[1], files[0])
	searches[0].binary = searches[0].Open()
	searches[0].wantRefused(t, "does not have lib/one")
}

func TestLiveStreamHoldsFiles(t *testing.T) {
	program, twin := spin.Build(t, testenv.Temp(t, "program")), spin.Build(t, testenv.Temp(t, "twin"), "-Dspin=twin")
	for _, script := range []string{`rm "$1"`, `rm "$1"; cp "$2" "$1"`} {
		path, s := testenv.Temp(t, "program"), newStream(t, find.Search{})
		testenv.Run(t, "cp", program, path)
		o, _ := s.search(s.mapNow(path))
		spin.Shell(t, script, path, twin)
		o.binary = o.Open()
		o.wantID(t, spin.BuildID(t, program))
		if !o.Verify(nil) || o.binary.File.Path != path {
			t.Errorf("%s: found %s; notes: %v", script, o.binary.File.Path, o.notes.All())
		}
	}
}

func TestLiveStreamOutlastsAnOverwrite(t *testing.T) {
	program, twin := spin.Build(t, testenv.Temp(t, "program")), spin.Build(t, testenv.Temp(t, "twin"), "-Dspin=twin")
	for limit, copied := range map[int64]bool{0: true, 1: false} {
		path, s := testenv.Temp(t, "program"), newStream(t, find.Search{CopyLimit: limit})
		testenv.Run(t, "cp", program, path)
		before, oldKey := s.search(s.mapNow(path))
		before.binary = before.Open()
		time.Sleep(20 * time.Millisecond) // files' times come from a coarse clock
		testenv.Run(t, "cp", twin, path)
		after, newKey := s.search(s.mapNow(path))
		after.binary = after.Open()
		after.wantID(t, spin.BuildID(t, twin))
		if oldKey == newKey {
			t.Error("both builds have one key")
		}
		if before.Verify(nil) != copied || copied && !bytes.Equal(before.binary.File.Bytes(), must(os.ReadFile(program))) {
			t.Errorf("with a limit of %d, the first build must be kept whole or refused; notes: %v", limit, before.notes.All())
		}
	}
}

func TestDeletedFileInAnotherProcess(t *testing.T) {
	path := spin.Build(t, testenv.Temp(t, "program"))
	m, id := stream{t: t}.mapNow(path), spin.BuildID(t, path)
	m.PID = spin.NoPID
	m.Time = 0
	file := must(os.Open(path))
	view := must(unix.Mmap(int(file.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE))
	defer func() { _ = unix.Munmap(view) }()
	must(0, file.Close())
	must(0, os.Remove(path))
	if got := open(t, find.Search{}, m); os.Geteuid() == 0 {
		got.wantID(t, id)
	} else {
		got.wantRefused(t, "map_files")
	}
}

func TestPerfsCaches(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PERF_BUILDID_DIR", "")
	t.Setenv("PERF_CONFIG", "")
	for config, want := range map[string]string{
		"[report]\ndir = /no\n#[buildid]\ndir = /no": home + "/.debug", "[buildid]\r\n\tdir = /var/c # why\r\n": "/var/c",
		"[buildid]\ndir=/old\n[BuildID] Dir = \"/a #b\"": "/a #b",
	} {
		must(0, os.WriteFile(home+"/.perfconfig", []byte(config), 0o644))
		if got := find.DefaultCache(); got != want {
			t.Errorf("%q: the cache is %s, want %s", config, got, want)
		}
	}

	program, root := spin.Build(t, testenv.Temp(t, "program")), t.TempDir()
	id := spin.BuildID(t, program)
	testenv.Run(t, "install", "-D", program, fmt.Sprintf("%s/.debug/.build-id/%x/%x/elf", root, id[:1], id[1:]))
	open(t, find.Search{SymFS: root}, spin.Mapping(t, program), id).wantID(t, id)
}

func TestCachedVDSOWithoutAnID(t *testing.T) {
	cache := t.TempDir()
	save := func(id string, major, minor uint32) string {
		path := filepath.Join(cache, "[vdso]", id, "vdso")
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		note := fmt.Sprintf(`asm(".section .note.Linux,\"a\",%%note; .balign 4; .long 6,4,0; .asciz \"Linux\"; .balign 4; .long %d");`,
			binary.BigEndian.Uint32([]byte{0, byte(major), byte(minor), 9}))
		return testenv.Compile(t, "gcc", note, path, "-shared", "-nostdlib", "-Wl,--build-id=0x"+id)
	}
	search := func() (*elffile.File, []find.Note) {
		reader, notes := spin.Reader(t), new(find.Notes)
		reader.Kernel = "4.19.0-27-cloud"
		finder := find.New(t.Context(), find.Search{BuildIDDir: cache})
		t.Cleanup(finder.Close)
		if b := finder.Recording(reader, find.Origin{}).VDSO(&perfdata.Mmap{Start: 1 << 40, Length: 1 << 20}).Open(notes); b != nil {
			return b.File, notes.All()
		}
		return nil, notes.All()
	}
	save("aaaa", 4, 20)
	want := save("bbbb", 4, 19)
	if got, notes := search(); got == nil || got.Path != want || len(notes) != 1 || notes[0].Trouble != find.Unverified {
		t.Errorf("%s was not taken as unverified; notes: %v", want, notes)
	}
	save("cccc", 4, 19)
	got, notes := search()
	if got != nil {
		t.Errorf("%s was taken, though another fits as well", got.Path)
	}
	wantNote(t, notes, "2 vDSOs")
}
