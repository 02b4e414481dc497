package demangle

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// The full names are what c++filt prints, less clone suffixes and Rust's hashes.
var mangled = []struct{ symbol, short, full string }{
	{"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back", "std::vector<int, std::allocator<int> >::push_back(int const&)"},
	{"_Z3maxIiET_S0_S0_", "max", "int max<int>(int, int)"},
	{"_ZN12_GLOBAL__N_13fooEv", "(anonymous namespace)::foo", "(anonymous namespace)::foo()"},
	{"_ZZ3fooiENKUlvE_clEv", "foo()::{lambda()#1}::operator()", "foo(int)::{lambda()#1}::operator()() const"},
	{"_ZN1AlsEi", "A::operator<<", "A::operator<<(int)"},
	{"_ZL3fooi.isra.0.cold", "foo", "foo(int)"},
	{"_ZL3fooi.llvm.1234567", "foo", "foo(int)"},
	{"_ZL3fooi.__uniq.123.llvm.45", "foo", "foo(int)"},
	{"_Znwm@@GLIBCXX_3.4", "operator new", "operator new(unsigned long)"},
	{"_Znwm@plt", "operator new@plt", "operator new(unsigned long)@plt"},
	{"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", "core::fmt::write"},
	{"_ZN4core3fmt5write17h0123456789abcdefE.llvm.99", "core::fmt::write", "core::fmt::write"},
	{"_ZN3foo4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "foo::main::{{closure}}", "foo::main::{{closure}}"},
	{"_RNvCs1234_7mycrate3foo.llvm.99", "mycrate::foo", "mycrate::foo"},
	{"_RINvCs1234_7mycrate3foolE", "mycrate::foo", "mycrate::foo::<i32>"},
	{"_RNvMCs1234_7mycrateINtB2_3FoolE3bar", "<mycrate::Foo>::bar", "<mycrate::Foo<i32>>::bar"},
}

func TestMangledNames(t *testing.T) {
	for _, test := range mangled {
		for style, want := range map[Style]string{Short: test.short, Full: test.full, None: test.symbol} {
			if got := Name(test.symbol, style); got != want {
				t.Errorf("Name(%q, %d) = %q, want %q", test.symbol, style, got, want)
			}
		}
	}
}

func TestTemplatesStyle(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZNSt6vectorIiSaIiEE9push_backERKi":                                             "std::vector<int, std::allocator<int> >::push_back",
		"_Z3maxIiET_S0_S0_.isra.0":                                                       "max<int>",
		"_RNvMCs1234_7mycrateINtB2_3FoolE3bar":                                           "<mycrate::Foo<i32>>::bar",
		WithRustArguments("_ZN1a3sum17h0123456789abcdefE.llvm.1", "sum<[u8; 4], &é::E>"): "a::sum::<[u8; 4], &é::E>",
	} {
		if got := Name(symbol, Templates); got != want {
			t.Errorf("Name(%q) = %q, want %q", symbol, got, want)
		}
	}
	if got := SourceName("a::sum<int>", Templates); got != "a::sum<int>" {
		t.Errorf("from debug information: %q", got)
	}
	if got := GoName("main.F[go.shape.int]", Templates); got != "main.F[go.shape.int]" {
		t.Errorf("from Go: %q", got)
	}
}

func TestLocalClassesOfOneName(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZZ4mainEN1L2goEv":            "main::L::go",
		"_ZZ4mainEN1L2goE_0v.isra.0":   "main::L::go#2",
		"_ZZ4mainEN1L2goE__10_i":       "main::L::go#12",
		"_ZZ4mainEN1L6MODE_1Ev":        "main::L::MODE_1",
		"_ZZ4mainEN1L2goEN2ns6MODE_1E": "main::L::go",
	} {
		if got := Name(symbol, Short); got != want {
			t.Errorf("Name(%q) = %q, want %q", symbol, got, want)
		}
	}
}

func TestInstancesNameTheirLambdas(t *testing.T) {
	for symbol, want := range map[string]string{
		"_Z3runIiEvT_":                 "run",
		"_Z3runIZ4mainEUlvE0_EvT_":     "run for main::{lambda()#2}",
		"_ZZ4mainENKUlvE_clEv":         "main::{lambda()#1}::operator()",
		"_RINvC1r3runNCINvC1r3genhE0E": "r::run for r::gen::{closure#0}",
		WithRustArguments("_ZN1r3run17h0123456789abcdefE", "run<u8, r::f::{closure_env#1}<fn() -> u8>>"): "r::run for r::f::{closure_env#1}",
	} {
		if got := Instance(symbol, Short); got != want {
			t.Errorf("Instance(%q) = %q, want %q", symbol, got, want)
		}
	}
}

func TestSuffixesAreDropped(t *testing.T) {
	for symbol, want := range map[string]string{
		"f.isra.0": "f", "f.constprop.0.isra.0": "f", "f.part.0.cold": "f", "f.cold": "f", "f.cold.1": "f",
		"f.lto_priv.0": "f", "f.llvm.8123": "f", "f.localalias": "f", "nested.0": "nested",
		"memcpy@@GLIBC_2.14": "memcpy", "memcpy@GLIBC_2.2.5": "memcpy", "runtime.memmove.abi0": "runtime.memmove",
	} {
		if got := Name(symbol, Short); got != want {
			t.Errorf("Name(%q) = %q, want %q", symbol, got, want)
		}
	}
}

func TestOtherNamesAreLeftWhole(t *testing.T) {
	for _, symbol := range []string{
		"", "t", "i", "_Z", "_Reset", "_Zebra", "puts@plt", ".cold", "main._omp_fn.0",
		"main.f.func1", "main.f.func1.2", "pkg.init.0", "pkg.part", "pkg.T.cold", "example.com/pkg.cold", "main.(*T).cold",
		"gopkg.in/yaml%2ev3.Marshal", "main.F[go.shape.int]", "JS:*f /node_modules/@scope/x.js",
	} {
		if got := Name(symbol, Short); got != symbol {
			t.Errorf("Name(%q) = %q", symbol, got)
		}
	}
	if got := GoName("pkg.cold", Short); got != "pkg.cold" {
		t.Errorf("GoName(pkg.cold) = %q", got)
	}
}

// doubling returns parameter types of which each holds the one before it twice.
func doubling(first, count int) string {
	var s strings.Builder
	for i := first; i < first+count; i++ {
		previous := "S" + strings.ToUpper(strconv.FormatInt(int64(i), 36)) + "_"
		fmt.Fprintf(&s, "Fv%s%sE", previous, previous)
	}
	return s.String()
}

// Spelled out, a doubling name would take 2^60 steps, so the test would not end.
func TestPathologicalNamesAreBounded(t *testing.T) {
	for name, symbol := range map[string]string{
		"doubling":           "_Z1f1a1b" + doubling(0, 60),
		"doubling, template": "_Z1fIiEv1a" + doubling(0, 60),
		"doubling, pack":     "_Z1fIJiEEv1aDpFv" + doubling(0, 60) + "E",
		"doubling, cast":     "_ZN1AcvFv1a" + doubling(0, 60) + "EIiEEv",
		"deep":               "_Z1f" + strings.Repeat("P", 16000) + "i",
		"too long":           "_Z1f" + strings.Repeat("P", 1<<20) + "i",
		"Rust, deep":         "_RINvC1a1f" + strings.Repeat("R", 16000) + "lE",
		"Rust, circular":     "_RNvB_1f",
		"Rust, lifetimes":    "_RINvC1a1fFGZZZZZZZZ_EuE",
	} {
		for _, style := range []Style{Short, Full, Templates} {
			if got := Name(symbol, style); got != symbol && len(got) > 1<<maxOutputBits {
				t.Errorf("%s, style %d: %d bytes", name, style, len(got))
			}
			if got := Instance(symbol, style); got != symbol && len(got) > 2<<maxOutputBits {
				t.Errorf("%s, style %d: an instance of %d bytes", name, style, len(got))
			}
		}
	}
}

func BenchmarkName(b *testing.B) {
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		Name(mangled[i%len(mangled)].symbol, Short)
	}
}

func TestSourceNames(t *testing.T) {
	for name, want := range map[string]string{
		"app::Box<std::pair<int, int> >::get<3>": "app::Box::get",
		"A<int>::operator<< <char>":              "A::operator<<",
		"A<int>::operator<=>":                    "A::operator<=>",
		"A<int>::operator->":                     "A::operator->",
		"call<fn(u8) -> u8>":                     "call",
		"<lambda>":                               "<lambda>",
		"f<int":                                  "f<int",
	} {
		if short, full := SourceName(name, Short), SourceName(name, Full); short != want || full != name {
			t.Errorf("SourceName(%q) = %q and %q, want %q and no change", name, short, full, want)
		}
	}
}
