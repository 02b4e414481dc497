package advice_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

const withIDs = dwarf + " --buildid-mmap"

// install puts a debug file where a package would.
func install(t *testing.T, root, debug string) {
	t.Helper()
	id := spin.BuildID(t, debug)
	spin.Shell(t, `install -D "$1" "$2"`, debug, fmt.Sprintf("%s/usr/lib/debug/.build-id/%x/%x.debug", root, id[:1], id[1:]))
}

func TestMissingBinary(t *testing.T) {
	needsX86(t)
	program, root := build(t, plainMain), t.TempDir()
	recording := record(t, withIDs, program)
	spin.Shell(t, `cp --parents "$1" "$2"; rm "$1"`, program, root)
	follow(t, "give the recorded file with", convert(t, recording, profile.Options{}),
		convert(t, recording, profile.Options{SymFS: root}), convert(t, recording, profile.Options{DebugDirs: []string{filepath.Dir(root + program)}}))
}

func TestMissingNames(t *testing.T) {
	testenv.NeedToRecord(t)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	program, debug := spin.Split(t)
	recording := record(t, withIDs, program)
	follow(t, "keep its symbols", convert(t, recording, profile.Options{}),
		convert(t, recording, profile.Options{DebugDirs: []string{filepath.Dir(debug)}}))

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == fmt.Sprintf("/buildid/%x/debuginfo", spin.BuildID(t, debug)) {
			http.ServeFile(w, r, debug)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	// packaged returns the problems if the program lies at a path: as it is, with its debug package, and with the server.
	packaged := func(path string) (before, installed, served profile.Stats) {
		root, there := t.TempDir(), moved(t, recording, program, path)
		spin.Shell(t, `install -D "$1" "$2"`, program, root+path)
		before = convert(t, there, profile.Options{SymFS: root})
		served = convert(t, there, profile.Options{SymFS: root, DebuginfodURLs: []string{server.URL}})
		install(t, root, debug)
		return before, convert(t, there, profile.Options{SymFS: root}), served
	}
	before, installed, served := packaged("/usr/bin/app")
	follow(t, "install its debug package, or set", before, installed, served)
	before, installed, served = packaged("/usr/lib/libc.so.6")
	follow(t, "install libc6-dbg", before, installed, served)

	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	follow(t, "mend that debuginfod server", convert(t, recording, profile.Options{DebuginfodURLs: []string{"http://[bad"}}),
		convert(t, recording, profile.Options{DebuginfodURLs: []string{server.URL}}))
}

// A copy of a program whose few sampled addresses show little is unverified.
func TestUnverified(t *testing.T) {
	needsX86(t)
	copied := func(flags, id string) profile.Stats {
		program, root := build(t, plainMain, "-Wl,--build-id="+id), t.TempDir()
		recording := record(t, flags, program)
		spin.Shell(t, `cp --parents "$1" "$2"; rm "$1"; cp -L --parents /usr/lib/*/libc.so.6 "$2"`, program, root)
		return convert(t, recording, profile.Options{SymFS: root})
	}
	verified := copied(withIDs, "sha1")
	follow(t, "record with --buildid-mmap", copied(dwarf, "sha1"), verified)
	follow(t, "link it with", copied(withIDs, "none"), verified)
}

// elsewhere makes a recording seem to be of another kernel.
func elsewhere(t *testing.T, recording string) string {
	t.Helper()
	release := read(t, "/proc/sys/kernel/osrelease")
	return moved(t, recording, string(release[:len(release)-1]), "1.0")
}

func TestVDSO(t *testing.T) {
	needsX86(t)
	program := build(t, `
		#include <stdio.h>
		#include <sys/auxv.h>
		#include <elf.h>
		int main(int argc, char **argv) {
			Elf64_Ehdr *vdso = (void *)getauxval(AT_SYSINFO_EHDR);
			fwrite(vdso, vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize, 1, fopen(argv[1], "w"));
			for (int i = 0; i < 10000000; i++) time(0);
		}`)
	saved := testenv.Temp(t, "vdso")
	recording, given := record(t, dwarf, program, saved), profile.Options{VDSOs: []string{saved}}
	foreign := elsewhere(t, recording)
	follow(t, "with --vdso or --buildid-dir", convert(t, foreign, profile.Options{}), convert(t, foreign, given))

	host, _ := os.Hostname()
	alike := moved(t, recording, "\x00\x00\x00"+host+"\x00", "\x00\x00\x00-")
	follow(t, "give the recorded machine's with --vdso", convert(t, alike, profile.Options{}), convert(t, alike, given))
}

func TestKernelNames(t *testing.T) {
	needsX86(t)
	recording := elsewhere(t, record(t, dwarf, build(t, `
		#include <unistd.h>
		int main(void) { for (int i = 0; i < 500000; i++) getppid(); }`)))
	follow(t, "give the recorded kernel's symbols", convert(t, recording, profile.Options{}),
		convert(t, recording, profile.Options{Kallsyms: "/proc/kallsyms"}))
}
