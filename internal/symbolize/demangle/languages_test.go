package demangle

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

var otherLanguages = map[string]string{
	"camlWalk__middle_87":           "Walk.middle_87",
	"camlStdlib__List.map_334":      "Stdlib.List.map_334",
	"camlWalk__$3e$3e$3d_12":        "Walk.>>=_12",
	"caml_alloc__small":             "caml_alloc__small",
	"camlFoo":                       "camlFoo",
	"_D6shapes4spinFlZl":            "shapes.spin",
	"_D6shapes4spinFlZl.part.0":     "shapes.spin",
	"_D6shapes__T3maxTiZQhFiiZi":    "shapes.max",
	"_D6shapes10__T3maxTiZ3maxFiZi": "shapes.max",
	"_D1a5outerFiZ5innerMFZv":       "a.outer.inner",
	"_Dmain":                        "D main",
	"_DYNAMIC":                      "_DYNAMIC",
	"_D9short":                      "_D9short",
	"_Z1\xd100":                     "_Z1\xd100",
	"_D3foo":                        "_D3foo",
}

func TestOCamlAndD(t *testing.T) {
	for symbol, want := range otherLanguages {
		if got := Name(symbol, Short); got != want {
			t.Errorf("Name(%q) = %q, want %q", symbol, got, want)
		}
	}
}

// Every function of D's library must have the name that c++filt gives it, less what that puts in brackets.
func TestDLibrary(t *testing.T) {
	library := strings.TrimSpace(testenv.Run(t, "gdc", "-print-file-name=libgphobos.so"))
	var symbols []string
	for line := range strings.Lines(testenv.Run(t, "nm", "-D", library)) {
		if f := strings.Fields(line); len(f) == 3 && strings.Contains("TW", f[1]) && isD(f[2]) {
			symbols = append(symbols, f[2])
		}
	}
	filter := exec.CommandContext(t.Context(), "c++filt", "-s", "dlang")
	filter.Stdin = strings.NewReader(strings.Join(symbols, "\n"))
	out, err := filter.Output()
	if err != nil {
		t.Fatal(err)
	}
	special := strings.NewReplacer("__ctor", "this", "__dtor", "~this", "__postblit", "this")
	compared := 0
	for i, full := range strings.Split(strings.TrimSpace(string(out)), "\n") {
		if full == symbols[i] || strings.ContainsAny(full, `"'`) { // it gave up, or a literal may hold brackets
			continue
		}
		compared++
		want := withoutBrackets(full)
		if got := Name(symbols[i], Short); special.Replace(got) != special.Replace(want) {
			t.Errorf("Name(%q) = %q, want %q", symbols[i], got, want)
		}
	}
	t.Logf("%d of %d symbols", compared, len(symbols))
	if compared < 1000 {
		t.Errorf("only %d symbols were compared", compared)
	}
}

func withoutBrackets(full string) string {
	var name []rune
	depth := 0
	for _, c := range full {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0:
			name = append(name, c)
		}
	}
	var parts []string
	previous := ""
	for part := range strings.SplitSeq(string(name), ".") {
		part, _, _ = strings.Cut(part, " ") // as "const"
		if part+"!" != previous {
			parts = append(parts, strings.TrimSuffix(part, "!"))
		}
		previous = part
	}
	return strings.Join(parts, ".")
}

func FuzzOCamlAndD(f *testing.F) {
	for symbol := range otherLanguages {
		f.Add(symbol)
	}
	f.Fuzz(func(t *testing.T, symbol string) {
		if symbol != "" && Name(symbol, Short) == "" {
			t.Errorf("%q lost its name", symbol)
		}
	})
}
