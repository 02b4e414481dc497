package dwarfinfo

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var (
	binaryFlag = flag.String("binary", "", "a binary to benchmark")
	shown      = flag.Int("shown", 3, "how many differences to show")
)

const (
	inC     = " -O2 -g -o out first.c second.c"
	cxx     = " -O2 -g -o out scopes.cc"
	lambdas = " -O2 -g -o out lambdas.cc"
	gc      = " -ffunction-sections -Wl,--gc-sections"
	// Cross builds need no C library this way.
	bare = " -nostdlib -Wl,-e,main"
	// llvm-symbolizer 14 reads no alternate file and misreads range lists of split
	// units, so it is asked about a plain build of the same code, named reference.
	dwz = "; cp out reference; cp out twin; dwz -m alt out twin"
)

func TestAgreesWithLLVM(t *testing.T) {
	for name, script := range map[string]string{
		"gcc 2":           "gcc -gdwarf-2" + inC,
		"gcc 3":           "gcc -gdwarf-3 -gstrict-dwarf" + inC,
		"gcc 4":           "gcc -gdwarf-4" + inC,
		"gcc 5":           "gcc -gdwarf-5" + inC,
		"gcc 64-bit":      "gcc -gdwarf-5 -gdwarf64" + inC,
		"gcc LTO":         "gcc -flto" + inC,
		"gcc zlib":        "gcc -gz=zlib" + inC,
		"gcc zdebug":      "gcc" + inC + "; cp out reference; objcopy --compress-debug-sections=zlib-gnu out",
		"gcc no aranges":  "gcc" + inC + "; objcopy -R .debug_aranges out",
		"gcc split 4":     "gcc -gdwarf-4 -gsplit-dwarf" + inC + "; gcc -gdwarf-4" + inC + " -o reference",
		"gcc split 5":     "gcc -gdwarf-5 -gsplit-dwarf" + inC + "; gcc -gdwarf-5" + inC + " -o reference",
		"gcc package 4":   "gcc -gdwarf-4 -gsplit-dwarf" + inC + "; gcc -gdwarf-4" + inC + " -o reference; dwp -e out; rm out-first.dwo out-second.dwo",
		"gcc dwz":         "gcc" + inC + dwz,
		"gcc dwz sup":     "gcc" + inC + dwz + " --dwarf-5",
		"gcc Thumb":       "arm-linux-gnueabihf-gcc -mthumb -fno-pic -no-pie" + inC + bare,
		"clang 2":         "clang -gdwarf-2" + inC,
		"clang 4":         "clang -gdwarf-4" + inC,
		"clang 5":         "clang -gdwarf-5 -ffunction-sections" + inC,
		"clang 64-bit":    "clang -gdwarf-5 -gdwarf64" + inC,
		"clang 32-bit":    "clang --target=i686-linux-gnu -fuse-ld=lld" + inC + bare,
		"clang LTO":       "clang -flto -fuse-ld=lld" + inC,
		"clang split 5":   "clang -gdwarf-5" + inC + " -o reference; clang -O2 -g -gdwarf-5 -gsplit-dwarf -c first.c second.c; clang -o out first.o second.o",
		"clang package 4": "clang -gdwarf-4" + inC + " -o reference; clang -O2 -g -gdwarf-4 -gsplit-dwarf -c first.c second.c; clang -o out first.o second.o; llvm-dwp -e out -o out.dwp; rm first.dwo second.dwo",
		"clang package 5": "clang -gdwarf-5" + inC + " -o reference; clang -O2 -g -gdwarf-5 -gsplit-dwarf -c first.c second.c; clang -o out first.o second.o; llvm-dwp -e out -o out.dwp; rm first.dwo second.dwo",
		"partial aranges": "clang -O2 -g -c second.c; gcc -O2 -g -o out first.c second.o",
		"g++":             "g++" + cxx,
		"g++ split types": "g++ -gsplit-dwarf -fdebug-types-section" + cxx + "; g++" + cxx + " -o reference",
		"g++ lambdas":     "g++" + lambdas,
		"clang++ lambdas": "clang++" + lambdas,
		"clang++":         "clang++" + cxx,
		"rustc":           "rustc -O -g -o out words.rs",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			binary := build(t, script)
			reference := filepath.Join(filepath.Dir(binary), "reference")
			if _, err := os.Stat(reference); err != nil {
				reference = binary
			}
			frames := compare(t, binary, reference, 3000)
			if !slices.ContainsFunc(frames, func(f []Frame) bool { return len(f) >= 4 }) {
				t.Error("found no deep inlining")
			}
		})
	}
}

// names returns the names in all of a binary's frames.
func names(t *testing.T, d *Data) map[string]bool {
	found := map[string]bool{}
	for _, frames := range d.Lookup(functionAddresses(t, d.file.Path, 1<<20), true, 2) {
		for _, f := range frames {
			found[f.Name] = true
		}
	}
	return found
}

// llvm-symbolizer is no judge here: it takes address 0 at its word.
func TestDiscardedFunctionsClaimNothing(t *testing.T) {
	for _, compiler := range []string{"gcc -gdwarf-4", "gcc -fuse-ld=gold", "clang -gdwarf-4 -fuse-ld=lld", "clang -gdwarf-5"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			binary := build(t, compiler+inC+gc)
			d := open(t, binary)
			for _, frames := range d.Lookup(functionAddresses(t, binary, 1<<20), false, 2) {
				// Lines 8 to 11 of first.c are the discarded function.
				for _, f := range frames {
					if f.Name == "discarded" || f.Name == "" || filepath.Base(f.File) == "first.c" && 8 <= f.Line && f.Line <= 11 {
						t.Fatalf("found %v", f)
					}
				}
			}
			if found := names(t, d); !found["main"] || !found["second"] {
				t.Errorf("found only %v", found)
			}
		})
	}
}

func TestNamesWithoutLinkageAreQualified(t *testing.T) {
	for name, script := range map[string]string{"LTO": "g++ -flto" + cxx, "dwz": "g++" + cxx + dwz} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			found := names(t, open(t, build(t, script)))
			for _, want := range []string{"main", "app::count", "app::count::{lambda#1}::operator()", "app::(anonymous namespace)::Hidden::method"} {
				if !found[want] {
					t.Errorf("no %s among %v", want, found)
				}
			}
		})
	}
}

func TestAnswersDependOnlyOnTheAddress(t *testing.T) {
	t.Parallel()
	binary := build(t, "gcc -gz"+inC)
	addrs := functionAddresses(t, binary, 1<<20)
	all := open(t, binary).Lookup(addrs, true, 8)
	d := open(t, binary)
	d.Warm()
	physical := d.Lookup(addrs, false, 1)
	for i, want := range all {
		if got := d.Lookup(addrs[i:i+1], true, 1)[0]; !reflect.DeepEqual(got, want) {
			t.Fatalf("%#x alone: got %v, want %v", addrs[i], got, want)
		}
		if want = want[max(len(want)-1, 0):]; !slices.Equal(physical[i], want) {
			t.Fatalf("%#x without inlines: got %v, want %v", addrs[i], physical[i], want)
		}
	}
}

func TestStreamingHoldsNoUnitThatIsNotReferredTo(t *testing.T) {
	t.Parallel()
	d := open(t, build(t, "clang -gz=zlib"+inC)) // with no .debug_aranges
	d.streamed = true
	d.Warm()
	if found := names(t, d); !found["main"] || !found["second"] {
		t.Errorf("found only %v", found)
	}
	if held := len(d.main.info.prefix(0)); held > 0 {
		t.Errorf("%d bytes are held", held)
	}
}

func TestMissingCompanionsLeaveLines(t *testing.T) {
	for want, script := range map[string]string{
		"split debug file out-first.dwo not found":             "gcc -gsplit-dwarf" + inC + "; rm out-first.dwo",
		"split debug file out-first.dwo is from another build": "gcc -gsplit-dwarf" + inC + "; cp out-second.dwo out-first.dwo",
		"alternate debug file alt not found":                   "gcc" + inC + dwz + "; rm alt",
		"alternate debug file alt is from another build":       "gcc" + inC + dwz + "; cp reference alt",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			binary := build(t, script)
			d := open(t, binary)
			frames := slices.Concat(d.Lookup(functionAddresses(t, binary, 1000), true, 2)...)
			if err := d.Err(); err == nil || err.Error() != want {
				t.Errorf("got error %v", err)
			}
			if !slices.ContainsFunc(frames, func(f Frame) bool { return f.Name == "" && strings.HasSuffix(f.File, "/first.c") && f.Line > 0 }) {
				t.Error("no nameless line of first.c")
			}
		})
	}
}

func BenchmarkLookup(b *testing.B) {
	binary := *binaryFlag
	if binary == "" {
		binary = build(b, "rustc -O -g -o out words.rs")
	}
	all := functionAddresses(b, binary, 20000)
	for _, bench := range []struct {
		name   string
		stride int
	}{{"20000 addresses", 1}, {"400 addresses", 50}} {
		var addrs []uint64
		for chunk := range slices.Chunk(all, bench.stride) {
			addrs = append(addrs, chunk[0])
		}
		b.Run(bench.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				d := open(b, binary)
				d.Lookup(addrs, true, 2)
			}
		})
	}
}

// Distributions build with a relative compilation directory, which DWARF 5 repeats as directory 0.
func TestRelativeDirectoryAppearsOnce(t *testing.T) {
	t.Parallel()
	binary := build(t, "clang -gdwarf-5 -fdebug-compilation-dir=./src"+inC)
	frames := slices.Concat(open(t, binary).Lookup(functionAddresses(t, binary, 1000), false, 1)...)
	if !slices.ContainsFunc(frames, func(f Frame) bool { return f.File == "src/first.c" }) {
		t.Errorf("no src/first.c in %v", frames)
	}
}
