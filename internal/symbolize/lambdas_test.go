package symbolize_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

const rustc = "rustc --edition 2024 -O "

// anEdit adds lines and lambdas above all others.
var anEdit = map[string]string{
	"lambdas.cc": "\n\nauto added = [] { sink = 1; };\nvoid other() { run(added); run([] { sink = 2; }); }",
	"lambdas.rs": "\n\nimpl Job { fn other() { run(|| ()) } }",
}

// bodyNames names the loops of a program in testdata, and returns the names that each body got, by the name that it should get.
func bodyNames(t *testing.T, build, file, edit string) map[string][]string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", file))
	if err != nil {
		t.Fatal(err)
	}
	edited := strings.Replace(string(text), "// EDIT", edit, 1)
	source := testenv.Temp(t, file)
	if err := os.WriteFile(source, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	program, args := source+".out", strings.Fields(build)
	testenv.Run(t, args[0], append(args[1:], source, "-o", program)...)

	got, wanted := map[string][]string{}, map[int32]string{}
	for i, line := range strings.Split(edited, "\n") {
		if _, want, _ := strings.Cut(line, " // "); strings.Contains(want, "::") {
			wanted[int32(i+1)] = want
			got[want] = nil
		}
	}
	var addrs []uint64
	for _, in := range spin.Disassemble(t, program) {
		if closesLoop(in) {
			addrs = append(addrs, in.Addr)
		}
	}
	names, _ := name(t, sitesAt(t, program, addrs...), symbolize.Options{})
	for _, l := range names.Locations {
		// The innermost of the marked lines is the body's. Those outside it can be where it is called.
		for _, line := range names.LinesOf(&l) {
			f := names.Functions[line.Function-1]
			if want := wanted[line.Number]; want != "" && f.File == source {
				if !slices.Contains(got[want], f.Name) && !isCaller(f.Name, want) {
					got[want] = append(got[want], f.Name)
				}
				break
			}
		}
	}
	return got
}

var conditionalJump = regexp.MustCompile(`^(?:j[^m]\w*|b\.\w+)\s+([0-9a-f]+) <`)

func closesLoop(in spin.Instruction) bool {
	m := conditionalJump.FindStringSubmatch(in.Text)
	if m == nil {
		return false
	}
	target, _ := strconv.ParseUint(m[1], 16, 64)
	return target < in.Addr
}

// What a demangled symbol has more than a name from DWARF.
var emptyLists = regexp.MustCompile(`(operator\(\))|\(\)( const)?`)

func plainName(name string) string { return emptyLists.ReplaceAllString(name, "$1") }

// isCaller reports whether name is that of the function around a body, which shares its line.
func isCaller(name, body string) bool { return strings.HasPrefix(body, plainName(name)+"::") }

func TestLambdasHaveTheirOwnNames(t *testing.T) {
	for build, source := range map[string]string{
		"g++ -std=c++17 -O2 -g":                        "lambdas.cc",
		"g++ -std=c++17 -O2 -g -flto":                  "lambdas.cc",
		"g++ -std=c++17 -O2 -gdwarf-4 -gsplit-dwarf":   "lambdas.cc",
		"clang++ -std=c++17 -O2 -g":                    "lambdas.cc",
		"clang++ -std=c++17 -O2 -g -flto -fuse-ld=lld": "lambdas.cc",
		rustc + "-g": "lambdas.rs",
		rustc + "-g -Csymbol-mangling-version=v0": "lambdas.rs",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			for _, edit := range []string{"", anEdit[source]} {
				for want, got := range bodyNames(t, build, source, edit) {
					if len(got) != 1 || plainName(got[0]) != want {
						t.Errorf("after edit %q: %s is named %q", edit, want, got)
					}
				}
			}
		})
	}
}

func TestLambdasStayApartWithLineTablesAlone(t *testing.T) {
	for build, source := range map[string]string{
		"g++ -std=c++17 -O2 -g1":                    "lambdas.cc",
		"clang++ -std=c++17 -O2 -gline-tables-only": "lambdas.cc",
		rustc + "-Cdebuginfo=line-tables-only":      "lambdas.rs",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			bodies := map[string]string{}
			for body, names := range bodyNames(t, build, source, "") {
				if len(names) == 0 {
					t.Errorf("%s has no name", body)
				}
				for _, name := range names {
					if other, ok := bodies[name]; ok {
						t.Errorf("%s and %s are both %s", body, other, name)
					}
					bodies[name] = body
				}
			}
		})
	}
}
