package profile_test

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

var withLargeCopies = []string{"-F", "2000", "--call-graph", "dwarf,32768"}

func TestNamesAgreeWithLLVM(t *testing.T) {
	recordsHere(t)
	for _, c := range []struct{ build, source, calls string }{
		{"gcc -O2 -g", "words.c", "t"},
		{"g++ -O2 -g", "words.cc", "main;words::count;words::Index::add"},
		{"clang++ -O2 -g -fuse-ld=lld", "words.cc", "main;words::count;words::Index::add"},
		{"rustc -O -g", "words.rs", "words::count;words::index"},
		{"rustc -O -g -Csymbol-mangling-version=v0", "words.rs", "words::count;words::index"},
	} {
		t.Run(c.build, func(t *testing.T) {
			t.Parallel()
			program, build := testenv.Temp(t, "words"), strings.Fields(c.build)
			source, _ := filepath.Abs(filepath.Join("testdata", "names", c.source))
			testenv.Run(t, build[0], append(build[1:], source, "-o", program)...)
			got := convertAlone(t, testenv.Record(t, withLargeCopies, program), profile.Options{})
			wantShare(t, "complete", got.stacks.Where(isComplete), got.stacks, 99)
			wantShare(t, c.calls, withCalls(got.stacks, c.calls), got.stacks, 1)

			p, unreadable := got.pprof(t), regexp.MustCompile(`^_[ZR]N|::h[0-9a-f]{16}|\.(llvm|isra|constprop|part|cold)\b|\$LT\$|@@`)
			for _, f := range p.Function {
				if unreadable.MatchString(f.Name) {
					t.Errorf("%s is not a readable name", f.Name)
				}
			}
			compareWithLLVM(t, p, program)
		})
	}
}

// compareWithLLVM checks the functions, files and lines of all locations in a position-independent program.
func compareWithLLVM(t *testing.T, p *pprof.Profile, program string) {
	t.Helper()
	locations := slices.DeleteFunc(slices.Clone(p.Location), func(l *pprof.Location) bool {
		return l.Mapping == nil || l.Mapping.File != program || strings.HasSuffix(l.Line[0].Function.Name, "@plt")
	})
	args := []string{"--output-style=JSON", "--no-demangle", "--obj", program}
	for _, l := range locations {
		args = append(args, fmt.Sprintf("%#x", uint32(l.Address))) // each binary is placed at a multiple of 4 GiB
	}
	var answers []struct {
		Symbol []struct {
			FunctionName, FileName string
			Line                   int64
		}
	}
	if err := json.Unmarshal([]byte(testenv.Run(t, "llvm-symbolizer", args...)), &answers); err != nil || len(answers) < 10 {
		t.Fatalf("%d answers, error %v", len(answers), err)
	}
	aliases := functionAddresses(t, program)
	describe := func(name, file string, line int64, outermost bool) string {
		if addr, ok := aliases[name]; ok && outermost {
			name = fmt.Sprint("the function at ", addr)
		}
		if line == 0 {
			return name
		}
		return fmt.Sprintf("%s %s:%d", name, filepath.Clean(file), line)
	}
	for i, l := range locations {
		var ours, theirs []string
		for j, line := range l.Line {
			name := line.Function.SystemName
			if name == "" {
				name = line.Function.Name
			}
			// LLVM leaves out the scopes of a function that has no mangled name.
			if j < len(answers[i].Symbol) && strings.HasSuffix(name, "::"+answers[i].Symbol[j].FunctionName) {
				name = answers[i].Symbol[j].FunctionName
			}
			ours = append(ours, describe(name, line.Function.Filename, line.Line, j == len(l.Line)-1))
		}
		for j, s := range answers[i].Symbol {
			theirs = append(theirs, describe(s.FunctionName, s.FileName, s.Line, j == len(answers[i].Symbol)-1))
		}
		if diff := cmp.Diff(theirs, ours); diff != "" {
			t.Errorf("at %#x (-llvm +ours):\n%s", uint32(l.Address), diff)
		}
	}
	t.Logf("%d locations compared", len(locations))
}

func functionAddresses(t *testing.T, program string) map[string]uint64 {
	t.Helper()
	f, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	symbols, err := f.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	addresses := map[string]uint64{}
	for _, s := range symbols {
		addresses[s.Name] = s.Value
	}
	return addresses
}

// OpenSSL is stripped, and much of it is hand-written assembly.
func TestOpenSSL(t *testing.T) {
	recordsHere(t)
	testenv.Need(t, "openssl")
	got := convertAlone(t, testenv.Record(t, []string{"-F", "500", "--call-graph", "dwarf,32768"},
		"openssl", "speed", "-seconds", "1", "-bytes", "4096", "sha512", "rsa2048"), profile.Options{})
	wantShare(t, "complete", got.stacks.Where(isComplete), got.stacks, 99)
	wantShare(t, "RSA", withCalls(got.stacks, "BN_mod_exp_mont"), got.stacks, 1)
}

// stuckInStub points a PLT stub's slot at the stub itself, since some CPUs take no sample on a lone jump.
const stuckInStub = `
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>
extern char returned[];
int main(void) {
	char *stub = returned + *(int *)(returned - 4), *jump = stub;
	while (jump[0] != '\xff' || jump[1] != '\x25') jump++;
	char **slot = (char **)(jump + 6 + *(int *)(jump + 2));
	signal(SIGVTALRM, _exit);
	mprotect((void *)((long)slot & -4096), 4096, PROT_READ | PROT_WRITE);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, 0);
	*slot = stub;
	asm volatile("call strspn@PLT\nreturned:" ::: "memory");
}`

func TestPLTStubs(t *testing.T) {
	recordsHere(t)
	for _, flags := range []string{
		"-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold", "-fuse-ld=bfd -Wl,-z,now", "-fuse-ld=mold -Wl,-z,now -no-pie",
		"-fcf-protection -Wl,-z,ibtplt", "-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt",
		"-static -fuse-ld=bfd", "-static -fuse-ld=lld", "-static -fuse-ld=mold",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := testenv.Compile(t, "gcc", stuckInStub, testenv.Temp(t, "program"), strings.Fields(flags)...)
			recording := testenv.Record(t, append([]string{"--no-buildid"}, withCopies...), "sh", "-c", `"$0" || true`, program)
			convertAlone(t, recording, profile.Options{}).wantMostly(t, "main;strspn@plt")
		})
	}
}

func TestStrippedCodeBorrowsNoName(t *testing.T) {
	recordsHere(t)
	library := testenv.Compile(t, "gcc", "void neighbour(void) {}"+spin.Source, testenv.Temp(t, "libspin.so"),
		"-O2", "-shared", "-fPIC", "-fno-toplevel-reorder", "-Dmain=run")
	start := functionAddresses(t, library)["spin"]
	testenv.Run(t, "strip", library)
	program := testenv.Compile(t, "gcc", "int run(void); int main(void) { run(); }", testenv.Temp(t, "program"), library)
	got := convertAlone(t, testenv.Record(t, withCopies, program), profile.Options{})
	got.wantMostly(t, fmt.Sprintf("main;run;outer;libspin.so+%#x", start))
	got.wantProblem(t, "without a name", library)
}

// otherStacks spins in main, a thread, a coroutine and a signal handler with its own stack.
const otherStacks = `
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
volatile long sink;
void spin(void) { for (int i = 0; i < 20000000; i++) sink++; }
void *thread(void *unused) { spin(); return 0; }
void coroutine(void) { spin(); }
void handler(int number) { spin(); }
int main(void) {
	static char stack[1 << 16];
	spin();
	pthread_t t;
	pthread_create(&t, 0, thread, 0);
	pthread_join(t, 0);
	ucontext_t back, there;
	getcontext(&there);
	there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	there.uc_link = &back;
	makecontext(&there, coroutine, 0);
	swapcontext(&back, &there);
	sigaltstack(&there.uc_stack, 0);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
	raise(SIGUSR1);
}`

func TestRootsInAStrippedLibc(t *testing.T) {
	recordsHere(t)
	dir := t.TempDir()
	spin.Shell(t, `objcopy -S -R .gnu_debuglink -R .note.gnu.build-id "$(gcc -print-file-name=libc.so.6)" "$1/libc.so.6"`, dir)
	program := testenv.Compile(t, "gcc", otherStacks, filepath.Join(dir, "program"), "-O0", "-pthread", "-Wl,-rpath,"+dir)
	for mode, flags := range map[string][]string{"dwarf": withCopies, "fp": withChains} {
		got := convertAlone(t, testenv.Record(t, flags, program), profile.Options{})
		got.wantNone(t, "start_thread", "__libc_start_call_main")
		for _, root := range []string{"main", "thread", "coroutine", "handler"} {
			stacks, ends := withCalls(got.stacks, root+";spin"), isComplete
			if root == "handler" && mode == "dwarf" {
				ends = func(s calltree.Stack) bool { return s.Root() == "[incomplete: alternate signal stack]" }
			}
			wantShare(t, mode+" "+root, stacks.Where(ends), stacks, 100)
		}
	}
}
