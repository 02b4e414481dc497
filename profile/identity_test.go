package profile_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// buildWide builds a program that spends its time in main;NAME_I;NAME_spin, for 60 values of I.
// Those with another padding have their code elsewhere, and yet the same segments.
func buildWide(t *testing.T, path, name string, padding int) string {
	var source, calls strings.Builder
	fmt.Fprintf(&source, `#include <time.h>
		volatile long sink;
		void padding(void) { __asm__(".fill %d, 1, 0xcc"); }
		__attribute__((noinline)) void %s_spin(void) { for (int i = 0; i < 20000; i++) sink += i * sink; }
		`, padding, name)
	for i := range 60 {
		fmt.Fprintf(&source, "__attribute__((noinline)) void %s_%d(void) { %[1]s_spin(); sink += %[2]d; }\n", name, i)
		fmt.Fprintf(&calls, "%s_%d();", name, i)
	}
	fmt.Fprintf(&source, "int main(void) { while (clock() < CLOCKS_PER_SEC / 5) { %s } }", &calls)
	return testenv.Compile(t, "gcc", source.String(), path, "-O1", "-fno-omit-frame-pointer", "-Wl,--build-id")
}

// With no id and no inode to go by, the samples tell the right file from another build.
func TestSamplesDecide(t *testing.T) {
	recordsHere(t)
	for _, flags := range [][]string{withCopies, withChains} {
		program, root := buildWide(t, testenv.Temp(t, "program"), "ran", 1), t.TempDir()
		recording := testenv.Record(t, append(slices.Clone(flags), "--no-buildid"), program)
		spin.Shell(t, `cp --parents "$1" "$2"`, program, root)
		right := convertAlone(t, recording, profile.Options{SymFS: root})
		if right.wantMostly(t, "ran_spin"); right.says("unverified", program) {
			t.Errorf("the samples have settled it: %v", right.Stats.Problems)
		}
		for padding := 2; padding < 40; padding += 6 {
			buildWide(t, root+program, "other", padding)
			got := convertAlone(t, recording, profile.Options{SymFS: root})
			got.wantNone(t, "other_spin", "main", "padding")
			got.wantProblem(t, "binary not found", "does not fit")
		}
	}
}

// perf reads the replacement's id and caches the replacement. No later event may make that id look right.
func TestHeaderHasIDOfReplacement(t *testing.T) {
	recordsHere(t)
	other := buildWide(t, testenv.Temp(t, "other"), "other", 8)
	for _, afterwards := range []string{`:`, `chmod 750 "$1"`, `rm "$1"`, `rm "$1"; cp /bin/true "$1"`, `touch -d '+20 min' "$2"`} {
		program, cache := buildWide(t, testenv.Temp(t, "program"), "ran", 1), t.TempDir()
		recording := recordSaving(t, cache, "sh", "-c", `"$1"; cp "$2" "$1.new"; mv "$1.new" "$1"`, "sh", program, other)
		spin.Shell(t, afterwards, program, recording)
		for _, path := range []string{recording, "-"} {
			got := convertAlone(t, path, profile.Options{BuildIDDir: cache, Stdin: strings.NewReader(readText(t, recording))})
			got.wantNone(t, "other_spin")
			got.wantMostly(t, "[incomplete: binary not found];program")
		}
	}
}

// The twin has the very same code, so only the times of the file and of each mapping tell.
func TestWrittenOverInPlace(t *testing.T) {
	recordsHere(t)
	twin := spin.Build(t, testenv.Temp(t, "twin"), "-Dspin=twin")
	for _, flag := range []string{"--no-buildid-cache", "-z"} {
		program := spin.Build(t, testenv.Temp(t, "program"))
		flags := append(slices.Clone(withCopies), flag)
		recording := testenv.Record(t, flags, "sh", "-c", `"$1"; cp "$2" "$1"; "$1"`, "sh", program, twin)
		later := testenv.Record(t, flags, program)
		if err := os.Chtimes(recording, time.Time{}, time.Now().Add(time.Hour)); err != nil { // as when it is copied
			t.Fatal(err)
		}
		alone := convertAlone(t, recording, profile.Options{})
		for _, calls := range []string{"main;outer;inlined;twin", "[incomplete: binary not found];program"} {
			wantShare(t, flag+": "+calls, withCalls(alone.stacks, calls), alone.stacks, 20)
		}
		merged, err := profile.Convert(t.Context(), profile.Options{BuildIDDir: t.TempDir()}, later, recording)
		if err != nil {
			t.Fatal(err)
		}
		const refused = "[incomplete: binary not found];program"
		if got, want := withCalls(stacksOf(t, merged), refused).Samples(), withCalls(alone.stacks, refused).Samples(); got != want {
			t.Errorf("%s: merged, %d samples are refused, and alone %d", flag, got, want)
		}
	}

	// A copy that keeps its times shows only in the file's status, as a chmod does.
	program := buildWide(t, testenv.Temp(t, "program"), "ran", 1)
	other := buildWide(t, testenv.Temp(t, "other"), "other", 8)
	recording := testenv.Record(t, append(slices.Clone(withCopies), "-z"), program)
	spin.Shell(t, `chmod 750 "$1"`, program)
	convertAlone(t, recording, profile.Options{}).wantMostly(t, "ran_spin")
	spin.Shell(t, `cp -p "$2" "$1"`, program, other)
	convertAlone(t, recording, profile.Options{}).wantProblem(t, "binary not found", "does not fit")
}

func needMounts(t *testing.T) {
	testenv.Need(t, "unshare")
	if out, err := exec.Command("unshare", "-m", "true").CombinedOutput(); err != nil {
		testenv.Unavailable(t, "cannot make a mount namespace: %s", out)
	}
}

// Two containers run different builds under one path. They outlive perf, which caches both, and then stop.
func TestTwoBuildsAtOnePath(t *testing.T) {
	recordsHere(t)
	needMounts(t)
	first, second := buildWide(t, testenv.Temp(t, "program"), "first", 1), buildWide(t, testenv.Temp(t, "program"), "second", 8)
	mount, cache := t.TempDir(), t.TempDir()
	recording := recordSaving(t, cache, "sh", "-c", `for dir in "$1" "$2"; do
		unshare -m sh -c 'mount --bind "$1" "$2"; exec "$2/program"' sh "$dir" "$3"; done`,
		"sh", filepath.Dir(first), filepath.Dir(second), mount)
	// perf finds no file once a container is gone, so the ids and the cache are given as if they had lived.
	for _, program := range []string{first, second} {
		spin.Shell(t, `perf --buildid-dir "$1" buildid-cache --add "$2"`, cache, program)
	}
	both := withHeaderIDs(t, recording, mount+"/program", first, second)
	got := convertAlone(t, both, profile.Options{BuildIDDir: cache})
	for _, name := range []string{"first_spin", "second_spin"} {
		wantShare(t, name, withCalls(got.stacks, name).Where(isComplete), got.stacks, 35)
	}

	one := convertAlone(t, withHeaderIDs(t, recording, mount+"/program", first), profile.Options{BuildIDDir: cache})
	for _, calls := range []string{"first_spin", "[incomplete: binary not found];program"} {
		wantShare(t, calls, withCalls(one.stacks, calls), one.stacks, 35)
	}
}

func TestRunFromOverlay(t *testing.T) {
	recordsHere(t)
	needMounts(t)
	program, dir := spin.Build(t, testenv.Temp(t, "program")), t.TempDir()
	for _, flag := range []string{"--no-buildid-cache", "-z"} {
		// The overlay lies over its own lower folder, so that the path outlasts it.
		recording := testenv.Record(t, append(slices.Clone(withCopies), flag), "unshare", "-m", "sh", "-ec",
			`mkdir -p "$2/up" "$2/work"; mount -t overlay -o "lowerdir=$1,upperdir=$2/up,workdir=$2/work" overlay "$1"; "$1/program"`,
			"sh", filepath.Dir(program), dir)
		convertAlone(t, recording, profile.Options{}).wantMostly(t, spinChain)
	}
}

// withHeaderIDs returns a copy of a recording whose header gives a path the ids of some files, and has no others.
func withHeaderIDs(t *testing.T, recording, path string, files ...string) string {
	var ids []byte
	for _, file := range files {
		var id []byte
		if _, err := fmt.Sscanf(spin.Shell(t, `readelf -n "$1" | sed -n 's/.*Build ID: //p'`, file), "%x", &id); err != nil {
			t.Fatal(err)
		}
		ids = append(ids, fakeperf.Record(0, fakeperf.User, int32(-1), id, uint32(0), path)...)
	}
	data := []byte(readText(t, recording))
	features := binary.LittleEndian.Uint64(data[40:]) + binary.LittleEndian.Uint64(data[48:])
	copy(data[features:], fakeperf.Pack(len(data), len(ids))) // build ids are the first feature
	changed := testenv.Temp(t, "perf.data")
	overwrite(t, changed, append(data, ids...))
	return changed
}
