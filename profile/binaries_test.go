package profile_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

const spinChain = "main;outer;inlined;spin"

var (
	withCopies = []string{"-F", "2000", "--call-graph", "dwarf"}
	withChains = []string{"-F", "2000", "--call-graph", "fp"}
)

// recordsHere starts a parallel test that builds and records x86-64 programs.
func recordsHere(t *testing.T) {
	t.Helper()
	testenv.NeedToRecord(t)
	testenv.Need(t, "gcc", "objcopy")
	if runtime.GOARCH != "amd64" || testing.Short() {
		t.Skip("builds and records an x86-64 program")
	}
	t.Parallel()
}

// recordSaving is testenv.Record with perf's build id cache in a folder of the test's.
func recordSaving(t *testing.T, cache string, command ...string) string {
	t.Helper()
	testenv.Record(t, nil, "true") // ends the test if perf may not record
	path := testenv.Temp(t, "perf.data")
	testenv.Run(t, "perf", slices.Concat(
		[]string{"--buildid-dir", cache, "record", "-e", "cpu-clock", "-o", path}, withCopies, []string{"--"}, command)...)
	return path
}

// An outcome is a converted recording.
type outcome struct {
	*profile.Result
	stacks calltree.Stacks
}

// convertAlone converts without the user's build id cache.
func convertAlone(t *testing.T, recording string, opts profile.Options) outcome {
	t.Helper()
	if opts.BuildIDDir == "" {
		opts.BuildIDDir = t.TempDir()
	}
	result := convertRecording(t, recording, opts)
	return outcome{result, stacksOf(t, result)}
}

func (o outcome) pprof(t *testing.T) *pprof.Profile {
	t.Helper()
	p, err := o.Profile()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// withCalls returns the stacks that have some consecutive frames, written "caller;callee".
func withCalls(stacks calltree.Stacks, calls string) calltree.Stacks {
	return stacks.Where(func(s calltree.Stack) bool {
		frames := slices.Clone(s.Frames)
		slices.Reverse(frames)
		return strings.Contains(";"+strings.Join(frames, ";")+";", ";"+calls+";")
	})
}

func isComplete(s calltree.Stack) bool { return !strings.HasPrefix(s.Root(), "[incomplete") }

func wantShare(t *testing.T, what string, part, all calltree.Stacks, percent float64) {
	t.Helper()
	share := 100 * float64(part.Samples()) / float64(all.Samples())
	t.Logf("%s: %.1f%% of %d samples", what, share, all.Samples())
	if !(share >= percent) {
		t.Errorf("%s: %.1f%% of %d samples, want %v%%; the others:\n%v", what, share, all.Samples(), percent,
			all.Where(func(s calltree.Stack) bool {
				return !slices.ContainsFunc(part, func(p calltree.Stack) bool { return slices.Equal(p.Frames, s.Frames) })
			}))
	}
}

// wantMostly checks that most samples have the calls. The rest are of a process's start and end.
func (o outcome) wantMostly(t *testing.T, calls string) {
	t.Helper()
	wantShare(t, calls, withCalls(o.stacks, calls), o.stacks, 50)
}

func (o outcome) wantNone(t *testing.T, calls ...string) {
	t.Helper()
	for _, call := range calls {
		if found := withCalls(o.stacks, call); len(found) > 0 {
			t.Errorf("stacks have %s:\n%v", call, found)
		}
	}
}

// says reports whether one problem has all the texts.
func (o outcome) says(texts ...string) bool {
	return slices.ContainsFunc(o.Stats.Problems, func(p profile.Problem) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(p.What+": "+p.Remedy, text) })
	})
}

func (o outcome) wantProblem(t *testing.T, texts ...string) {
	t.Helper()
	if !o.says(texts...) {
		t.Errorf("no problem says %q: %v", texts, o.Stats.Problems)
	}
}

// wantRefused checks that no file stood in for the program, and that the reason is given.
func (o outcome) wantRefused(t *testing.T, why string) {
	t.Helper()
	o.wantNone(t, "spin", "twin")
	o.wantMostly(t, "[incomplete: binary not found]")
	o.wantProblem(t, "binary not found", why)
}

func TestBuildIDCache(t *testing.T) {
	recordsHere(t)
	program, cache := spin.Build(t, testenv.Temp(t, "program")), t.TempDir()
	recording := recordSaving(t, cache, program)
	spin.Shell(t, `rm "$1"`, program)
	convertAlone(t, recording, profile.Options{}).wantRefused(t, "--buildid-dir")
	convertAlone(t, recording, profile.Options{BuildIDDir: cache}).wantMostly(t, spinChain)

	// The cache holds hard links, so writing over a program changes its cached file.
	spin.Shell(t, `cat "$1" > "$(echo "$2"/*/elf)"`, spin.Build(t, testenv.Temp(t, "twin"), "-Dspin=twin"), cache+program)
	convertAlone(t, recording, profile.Options{BuildIDDir: cache}).wantRefused(t, "its build id is")
}

// disguise makes a recording seem to come from another machine, with another kernel and vDSO.
// It changes those ids in the recording and in perf's cache alike.
func disguise(t *testing.T, recording, cache string) {
	t.Helper()
	host, _ := os.Hostname()
	release := strings.TrimSpace(spin.Shell(t, "uname -r"))
	data := []byte(readText(t, recording))
	for _, text := range []string{host, release} {
		field := "\x00\x00\x00" + text + "\x00" // after the high bytes of its length
		data = bytes.ReplaceAll(data, []byte(field), []byte("\x00\x00\x00"+strings.Repeat("9", len(text))+"\x00"))
	}
	for line := range strings.Lines(testenv.Run(t, "perf", "buildid-list", "-i", recording)) {
		var id []byte
		var name string
		if _, err := fmt.Sscanf(line, "%x %s", &id, &name); err != nil || name != "[vdso]" && name != "[kernel.kallsyms]" {
			continue
		}
		other := bytes.Clone(id)
		other[1]++
		data = bytes.ReplaceAll(data, id, other)
		link := func(id []byte) string { return fmt.Sprintf("%s/.build-id/%x/%x", cache, id[:1], id[1:]) }
		spin.Shell(t, `mv "$1" "$2"`, link(id), link(other))
		if vdso := link(other) + "/vdso"; name == "[vdso]" {
			overwrite(t, vdso, bytes.ReplaceAll([]byte(readText(t, vdso)), id, other))
		}
	}
	overwrite(t, recording, data)
}

func overwrite(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestArchiveFromAnotherMachine(t *testing.T) {
	recordsHere(t)
	needKernel(t)
	program := testenv.Compile(t, "gcc", `
		#include <time.h>
		int main(void) { struct timespec now = {0}; while (!now.tv_sec && now.tv_nsec < 1e8) clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now); }`,
		testenv.Temp(t, "program"), "-O2", "-Wl,--build-id")
	cache, unpacked := t.TempDir(), t.TempDir()
	recording := recordSaving(t, cache, program)
	spin.Shell(t, `perf --buildid-dir "$1" archive "$2"; tar -xf "$2.tar.bz2" -C "$3"; rm "$4"`, cache, recording, unpacked, program)
	disguise(t, recording, unpacked)

	bare := convertAlone(t, recording, profile.Options{})
	bare.wantNone(t, "main", "do_syscall_64")
	bare.wantProblem(t, "[vdso]", "--vdso")
	whole := convertAlone(t, recording, profile.Options{BuildIDDir: unpacked})
	whole.wantMostly(t, "main;clock_gettime")
	whole.wantMostly(t, "do_syscall_64")
}

func TestChangedBinary(t *testing.T) {
	recordsHere(t)
	twin := spin.Build(t, testenv.Temp(t, "twin"), "-Dspin=twin")
	const (
		replace   = `cp -p "$2" "$1.new"; mv "$1.new" "$1"`
		relink    = `rm "$1"; cp "$2" "$1"`
		writeOver = `cat "$2" > "$1"`
	)
	for form, flags := range map[string][]string{"header ids": nil, "mapping ids": {"--buildid-mmap"}, "no ids": {"-z"}} {
		flags = slices.Concat(withCopies, flags)
		t.Run(form+"/after", func(t *testing.T) {
			t.Parallel()
			program := spin.Build(t, testenv.Temp(t, "program"))
			recording := testenv.Record(t, flags, program)
			before := convertAlone(t, recording, profile.Options{})
			if before.wantMostly(t, spinChain); before.says("unverified", program) {
				t.Errorf("the program is called unverified: %v", before.Stats.Problems)
			}
			spin.Shell(t, `cp "$1" "$1.saved"`, program)
			for _, script := range []string{writeOver, relink, replace} {
				spin.Shell(t, script, program, twin)
				convertAlone(t, recording, profile.Options{}).wantRefused(t, "not used")
			}
			if spin.Shell(t, replace, program, program+".saved"); form != "no ids" {
				convertAlone(t, recording, profile.Options{}).wantMostly(t, spinChain)
			}
		})
		// perf reads the ids for its header when it ends, and so gets the twin's.
		t.Run(form+"/during", func(t *testing.T) {
			t.Parallel()
			for _, script := range []string{writeOver, relink, replace} {
				recording := testenv.Record(t, flags, "sh", "-c", `"$1"; `+script, "sh", spin.Build(t, testenv.Temp(t, "program")), twin)
				convertAlone(t, recording, profile.Options{}).wantRefused(t, "not used")
			}
		})
	}
}

// Both builds ran under one path, and only the second is still there.
func TestBinaryRebuiltBetweenRuns(t *testing.T) {
	recordsHere(t)
	for _, flag := range []string{"--no-buildid-cache", "--buildid-mmap", "-z"} {
		program, twin := spin.Build(t, testenv.Temp(t, "program")), spin.Build(t, testenv.Temp(t, "twin"), "-Dspin=twin")
		got := convertAlone(t, testenv.Record(t, append(slices.Clone(withCopies), flag),
			"sh", "-c", `"$1"; mv "$2" "$1"; "$1"`, "sh", program, twin), profile.Options{})
		for _, calls := range []string{"main;outer;inlined;twin", "[incomplete: binary not found];program"} {
			wantShare(t, flag+": "+calls, withCalls(got.stacks, calls), got.stacks, 20)
		}
	}
}

func TestPipeHasNoBuildIDs(t *testing.T) {
	recordsHere(t)
	testenv.Record(t, nil, "true")
	program, recording, root := spin.Build(t, testenv.Temp(t, "program")), testenv.Temp(t, "pipe.data"), t.TempDir()
	spin.Shell(t, `perf record -e cpu-clock -F 2000 --call-graph dwarf -o - "$1" > "$2"; cp --parents "$1" "$3"`, program, recording, root)
	fromStdin := func() outcome {
		return convertAlone(t, "-", profile.Options{Stdin: strings.NewReader(readText(t, recording))})
	}
	fromStdin().wantMostly(t, spinChain)

	copied := convertAlone(t, recording, profile.Options{SymFS: root})
	copied.wantMostly(t, spinChain)
	copied.wantProblem(t, "unverified", program)

	spin.Shell(t, `mv "$2" "$1"`, program, spin.Build(t, testenv.Temp(t, "twin"), "-Dspin=twin"))
	fromStdin().wantRefused(t, "not used")
}

func TestBinaryInMountNamespace(t *testing.T) {
	recordsHere(t)
	needMounts(t)
	// Outside the namespace, the twin has the program's path.
	program, twin := spin.Build(t, testenv.Temp(t, "program")), spin.Build(t, testenv.Temp(t, "program"), "-Dspin=twin")
	inside := func(script string) []string {
		return []string{"unshare", "-m", "sh", "-c", `mount --bind "$1" "$2"; "$2/program"; ` + script, "sh", filepath.Dir(program), filepath.Dir(twin)}
	}
	for _, flag := range []string{"--no-buildid-cache", "--buildid-mmap", "-z"} {
		t.Run("ended "+flag, func(t *testing.T) {
			recording := testenv.Record(t, append(slices.Clone(withCopies), flag), inside("")...)
			convertAlone(t, recording, profile.Options{}).wantRefused(t, "not used")
			if flag == "--buildid-mmap" {
				convertAlone(t, recording, profile.Options{DebugDirs: []string{filepath.Dir(program)}}).wantMostly(t, spinChain)
			}
		})
	}
	t.Run("running", func(t *testing.T) {
		endless := testenv.Compile(t, "gcc", "#include <stdio.h>\n"+
			strings.Replace(spin.Source, "while (clock() < CLOCKS_PER_SEC / 10)", "fclose(stdout); for (;;)", 1), program, "-O2", "-g")
		cmd := exec.CommandContext(t.Context(), "unshare", "-m", "sh", "-c", `mount --bind "$1" "$2"; exec "$2/program"`, "sh", filepath.Dir(endless), filepath.Dir(twin))
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() })
		_, _ = stdout.Read(make([]byte, 1)) // until it runs
		for _, flag := range []string{"--no-buildid-cache", "-z"} {
			recording := testenv.Record(t, append(slices.Clone(withCopies), flag, "-p", fmt.Sprint(cmd.Process.Pid)), "sleep", "0.3")
			convertAlone(t, recording, profile.Options{}).wantMostly(t, spinChain)
			spin.Shell(t, `rm -f "$1"`, endless)
			convertAlone(t, recording, profile.Options{}).wantMostly(t, spinChain)
		}
	})
}

func TestDebugFiles(t *testing.T) {
	recordsHere(t)
	for flag, why := range map[string]string{"-Wl,--build-id": "another build", "-Wl,--build-id=none": "checksum"} {
		program, debug := spin.Split(t, flag)
		recording, opts := testenv.Record(t, withCopies, program), profile.Options{DebugDirs: []string{filepath.Dir(debug)}}
		convertAlone(t, recording, opts).wantMostly(t, spinChain)

		_, other := spin.Split(t, flag, "-Dspin=twin")
		spin.Shell(t, `mv "$1" "$2"`, other, debug)
		got := convertAlone(t, recording, opts)
		got.wantNone(t, "twin")
		got.wantProblem(t, "without a name", why)
	}
}

func TestDamagedFilesCostOnlyThemselves(t *testing.T) {
	recordsHere(t)
	program, debug := spin.Split(t)
	recording, opts := testenv.Record(t, withCopies, program), profile.Options{DebugDirs: []string{filepath.Dir(debug)}}
	samples := testenv.Samples(t, recording)
	convert := func(damage string) outcome {
		got := convertAlone(t, recording, opts)
		if got.stacks.Samples() != samples || got.says("internal error") {
			t.Errorf("%s: %d of %d samples; %v", damage, got.stacks.Samples(), samples, got.Stats.Problems)
		}
		return got
	}
	random := rand.NewChaCha8([32]byte{})
	for _, path := range []string{debug, program} {
		whole := []byte(readText(t, path))
		f, err := elf.NewFile(bytes.NewReader(whole))
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range f.Sections[1:] {
			if s.Type == elf.SHT_NOBITS {
				continue
			}
			damaged := bytes.Clone(whole)
			_, _ = random.Read(damaged[s.Offset:][:s.FileSize])
			overwrite(t, path, damaged)
			if got := convert(s.Name); strings.HasPrefix(s.Name, ".debug_") {
				got.wantMostly(t, "__libc_start_main")
				got.wantMostly(t, "spin")
			}
		}
		for _, size := range []int{3, 100, len(whole) / 2, len(whole) - 1} {
			overwrite(t, path, whole[:size])
			if got := convert(fmt.Sprint("cut at ", size)); path == debug {
				got.wantMostly(t, "__libc_start_main")
				got.wantProblem(t, debug)
			}
		}
		overwrite(t, path, whole)
	}
}

func TestDebuginfod(t *testing.T) {
	testenv.Need(t, "debuginfod")
	program, debug := spin.Split(t)
	recording, id := testenv.Record(t, withCopies, program), spin.Shell(t, `readelf -n "$1" | sed -n 's/.*Build ID: //p'`, program)
	spin.Shell(t, `mv "$1" "$2"`, program, filepath.Dir(debug))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	url, port := "http://"+listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port
	_ = listener.Close()
	t.Setenv("DEBUGINFOD_URLS", url)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	convertAlone(t, recording, profile.Options{}).wantProblem(t, "debuginfod server", listener.Addr().String())

	server := exec.CommandContext(t.Context(), "debuginfod", "-F", "-d", testenv.Temp(t, "index"), "-p", fmt.Sprint(port), filepath.Dir(debug))
	server.Env = append(os.Environ(), "DEBUGINFOD_URLS=") // or it would pass its misses on to itself
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	serves := func(kind string) bool {
		response, err := http.Get(url + "/buildid/" + strings.TrimSpace(id) + kind)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	for deadline := time.Now().Add(time.Minute); !serves("/debuginfo") || !serves("/executable"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("debuginfod did not find the program")
		}
	}
	convertAlone(t, recording, profile.Options{}).wantMostly(t, spinChain)
}
