package advice_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// tinyJIT makes two functions in turn and runs each. Its second argument has letters: m writes a map, d a jitdump,
// r reuses the address, h leaves the first function unlisted, and n keeps no frame pointer. The first is its folder.
const tinyJIT = `
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static uint64_t now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000ull + t.tv_nsec; }
static FILE *create(char *format, char *dir) { char path[999]; sprintf(path, format, dir, getpid()); return fopen(path, "w+"); }
int main(int argc, char **argv) {
	char *how = argv[2], *page = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	// push %rbp; mov %rsp,%rbp or xor %rbp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
	char *code = strchr(how, 'n') ? "\x55\x48\x31\xed\x48\xff\xcf\x75\xfb\x5d\xc3" : "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
	FILE *map = strchr(how, 'm') ? create("%s/perf-%d.map", argv[1]) : 0, *dump = strchr(how, 'd') ? create("%s/jit-%d.dump", argv[1]) : 0;
	if (dump) {
		struct { uint32_t magic, version, size, machine, pad, pid; uint64_t time, flags; } header = {0x4a695444, 1, 40, 62, 0, getpid(), now()};
		fwrite(&header, 40, 1, dump);
		fflush(dump);
		mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	}
	for (int i = 0; i < 2; i++) {
		char *at = memcpy(page + (strchr(how, 'r') ? 0 : 64 * i), code, 11), name[] = {'f', '0' + i, 0};
		int listed = i || !strchr(how, 'h');
		if (map && listed) fprintf(map, "%lx b %s\n", (long)at, name);
		if (dump && listed) {
			struct { uint32_t id, size; uint64_t time; uint32_t pid, tid; uint64_t vma, addr, length, index; } load =
				{0, 56 + 3 + 11, now(), getpid(), getpid(), (long)at, (long)at, 11, i};
			fwrite(&load, 56, 1, dump), fwrite(name, 3, 1, dump), fwrite(at, 11, 1, dump);
		}
		((void (*)(long))at)(100000000);
	}
}`

func TestGeneratedCode(t *testing.T) {
	needsX86(t)
	program := build(t, tinyJIT, framed)
	jit := func(flags, how string) profile.Stats {
		dir := t.TempDir()
		return convert(t, record(t, flags, program, dir, how), profile.Options{DebugDirs: []string{dir}})
	}
	const timed = dwarf + " -k 1"
	mapped, dumped := jit(dwarf, "m"), jit(timed, "dr")
	follow(t, "have the runtime keep frame pointers", jit("-g", "mn"), jit("-g", "m"))
	follow(t, "have the runtime write /tmp/perf-PID.map", jit(dwarf, "-"), mapped, dumped)
	follow(t, "the runtime's file does not list this code", jit(dwarf, "mh"), mapped)
	follow(t, "record with -k 1, so that", jit(dwarf, "dr"), dumped)
	follow(t, "the jitdump lists no code there", jit(timed, "drh"), dumped)
	follow(t, "have the runtime write a jitdump", jit(timed, "mr"), dumped)
	follow(t, "record with -k 1 and a jitdump", jit(dwarf, "mr"), dumped)

	// The map in the folder is from an earlier process that had the same id.
	dir, right := t.TempDir(), t.TempDir()
	recording := record(t, dwarf, program, right, "m")
	spin.Shell(t, `cp "$1"/*.map "$2"; touch -d yesterday "$2"/*.map`, right, dir)
	before := convert(t, recording, profile.Options{DebugDirs: []string{dir}})
	follow(t, "copy this run's file", before, convert(t, recording, profile.Options{DebugDirs: []string{right}}))
}

func TestJava(t *testing.T) {
	needsX86(t)
	classes := t.TempDir()
	testenv.Run(t, "javac", "-d", classes, write(t, filepath.Join(classes, "Hot.java"), []byte(`public class Hot {
		static int leaf(int n) { int s = 0; for (int i = 0; i < n; i++) s = s * 31 + i; return s; }
		static int outer(int n) { return leaf(n) + 1; }
		public static void main(String[] args) { for (int i = 0; i < 100000; i++) outer(4000); }
	}`)))
	java := func(flags, options string) profile.Stats {
		dir := t.TempDir()
		script := `echo $$ > "$0/pid"; exec java -Xbatch -XX:-Inline -XX:TieredStopAtLevel=1 -cp "$@" Hot`
		recording := record(t, flags+" -F 500", append([]string{"sh", "-c", script, dir, classes}, strings.Fields(options)...)...)
		spin.Shell(t, `map=/tmp/perf-$(cat "$1/pid").map; [ ! -f $map ] || mv $map "$1"`, dir)
		return convert(t, recording, profile.Options{DebugDirs: []string{dir}})
	}
	const copies, names = dwarf + ",16384", " -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
	const preserve = "-XX:+PreserveFramePointer"
	whole := java(copies, preserve+names)
	follow(t, "have java write /tmp/perf-PID.map", java(copies, preserve), whole)
	follow(t, "run java with -XX:+PreserveFramePointer", java(copies, names), whole)
	hidden := "@" + write(t, filepath.Join(classes, "options"), []byte(preserve))
	follow(t, "where nothing shows that it has that", java("-g", names), java(copies, hidden+names))
}
