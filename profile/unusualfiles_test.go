package profile_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// loaderSource gets code to run in the way that its first argument names.
const loaderSource = `
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv, char **env) {
	char *how = argv[1], *path = argv[2], name[32];
	int fd = -1;
	if (strstr(how, "memfd")) {
		fd = memfd_create("code", 0);
		sendfile(fd, open(path, O_RDONLY), 0, 1 << 30);
		sprintf(path = name, "/proc/self/fd/%d", fd);
	}
	if (strstr(how, "exec")) return fexecve(fd, argv + 2, env);
	void (*outer)(void) = dlsym(dlopen(path, RTLD_NOW), "outer");
	close(fd);
	if (strstr(how, "move")) {
		char *page = (char *)((long)outer & -4096), saved[4096];
		memcpy(saved, page, 4096);
		mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
		memcpy(page, saved, 4096);
		mprotect(page, 4096, PROT_READ | PROT_EXEC);
	}
	printf("%d\n", getpid());
	fflush(stdout);
	while (clock() < CLOCKS_PER_SEC * (strstr(how, "stay") ? 20 : 0.1)) outer();
}
`

func buildLoader(t *testing.T) (loader, library string) {
	t.Helper()
	loader = testenv.Compile(t, "gcc", loaderSource, testenv.Temp(t, "loader"), "-O1", "-g", "-ldl")
	return loader, spin.Build(t, testenv.Temp(t, "libspin.so"), "-shared", "-fPIC", "-Wl,-z,separate-code")
}

// startLoader returns the id of a process that runs until the test ends.
func startLoader(t *testing.T, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(out), &pid); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if p, err := os.FindProcess(pid); err == nil {
			_ = p.Kill()
		}
		_ = cmd.Wait()
	})
	return fmt.Sprint(pid)
}

func TestProgramInAMemfd(t *testing.T) {
	recordsHere(t)
	loader, _ := buildLoader(t)
	program := spin.Build(t, testenv.Temp(t, "code"))
	recording := testenv.Record(t, slices.Concat(withCopies, []string{"--buildid-mmap"}), loader, "memfd exec", program)
	opts := profile.Options{DebugDirs: []string{filepath.Dir(program)}}
	convertAlone(t, recording, opts).wantMostly(t, spinChain)
	spin.Build(t, program, "-Dspin=twin")
	convertAlone(t, recording, opts).wantRefused(t, "its build id is")

	// Without an id it is still a missing binary, and no JIT's code.
	convertAlone(t, testenv.Record(t, withCopies, loader, "memfd exec", program), opts).wantProblem(t, "binary not found", "memfd:code")
}

func TestLibraryOfALiveProcess(t *testing.T) {
	recordsHere(t)
	if os.Geteuid() != 0 {
		t.Skip("only root may follow /proc/PID/map_files")
	}
	loader, built := buildLoader(t)
	twin := spin.Build(t, testenv.Temp(t, "twin"), "-shared", "-fPIC", "-Wl,-z,separate-code", "-Dspin=twin")
	for how, script := range map[string]string{
		"deleted": `rm "$1"`, "upgraded": `cp "$2" "$1.new"; mv "$1.new" "$1"`, "memfd": `rm "$1"`, "moved": "true",
	} {
		t.Run(how, func(t *testing.T) {
			library := testenv.Temp(t, "libspin.so")
			testenv.Run(t, "cp", built, library)
			pid := startLoader(t, loader, how+" stay", library)
			spin.Shell(t, script, library, twin)
			got := convertAlone(t, testenv.Record(t, slices.Concat(withCopies, []string{"-p", pid}), "sleep", "0.15"), profile.Options{})
			got.wantMostly(t, spinChain)
			got.wantNone(t, "twin")
		})
	}
}

func TestCodeMovedWhileRecording(t *testing.T) {
	recordsHere(t)
	loader, library := buildLoader(t)
	convertAlone(t, testenv.Record(t, withCopies, loader, "move", library), profile.Options{}).wantMostly(t, spinChain)
}

func TestDebugFileAlone(t *testing.T) {
	recordsHere(t)
	for _, layout := range []string{"-Wl,-z,separate-code", "-Wl,-z,noseparate-code", "-fuse-ld=lld", "-no-pie"} {
		program, debug := spin.Split(t, "-O0", layout)
		recording := testenv.Record(t, withChains, program)
		testenv.Run(t, "rm", program)
		opts := profile.Options{DebugDirs: []string{filepath.Dir(debug)}}
		convertAlone(t, recording, opts).wantMostly(t, spinChain)
		_, other := spin.Split(t, "-O0", layout, "-Dspin=twin")
		testenv.Run(t, "mv", other, debug)
		convertAlone(t, recording, opts).wantNone(t, "spin", "twin")
	}
}
