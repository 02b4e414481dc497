package demangle

import (
	"debug/elf"
	"strings"
	"testing"

	"github.com/ianlancetaylor/demangle"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// The shorter symbols are "" where nothing may be dropped.
var templated = map[string]string{
	"_ZNSt6vectorIiSaIiEE9push_backERKi":        "_ZNSt6vector9push_backE",
	"_ZSt4moveIRiEOT_S1_":                       "_ZSt4move",
	"_ZNK1AIN1B1CILb1ELin3EEEJPFviEA3_cEEclEv":  "_ZNK1AclE",
	"_ZN1AILN1B1EE2ES0_EC2Ev":                   "_ZN1AC2E",
	"_ZN2IEB5cxx11I2EIEltIiEEbv.cold":           "_ZN2IEB5cxx11ltE",
	"_Z1f1AIiE":                                 "",
	"_ZN1AIiEcvT_IlEEv":                         "",
	"_ZN1AIXadL_Z1fvEEE1gEv":                    "",
	"_ZN1AIZ1fvEUlvE_E1gEv":                     "",
	"_ZN1AI99999999999999999999999E1gEv":        "",
	"_ZN1AIi":                                   "",
	"_ZN4core4Iter4next17h0123456789abcdefE.99": "",
}

// checkShortName holds the library's name of the shorter symbol against that of the whole one.
func checkShortName(t *testing.T, symbol string) {
	t.Helper()
	shorter := withoutTemplateArguments(symbol)
	want, err := demangle.ToString(symbol, options[Short]...)
	if got := demangle.Filter(shorter, options[Short]...); err == nil && got != want {
		t.Errorf("%s is %q, but %s is %q", symbol, want, shorter, got)
	}
}

func TestWithoutTemplateArguments(t *testing.T) {
	for symbol, want := range templated {
		if want == "" {
			want = symbol
		}
		if got := withoutTemplateArguments(symbol); got != want {
			t.Errorf("%s became %s, want %s", symbol, got, want)
		}
		checkShortName(t, symbol)
	}
}

func TestShortNamesOfTheStandardLibrary(t *testing.T) {
	testenv.Need(t, "g++")
	file, err := elf.Open(strings.TrimSpace(testenv.Run(t, "g++", "-print-file-name=libstdc++.so")))
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = file.Close() }()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range symbols {
		checkShortName(t, s.Name)
	}
}

func FuzzWithoutTemplateArguments(f *testing.F) {
	for symbol := range templated {
		f.Add(symbol)
	}
	f.Fuzz(func(t *testing.T, symbol string) {
		if shorter := withoutTemplateArguments(symbol); len(shorter) > len(symbol) {
			t.Errorf("%q grew to %q", symbol, shorter)
		}
	})
}
