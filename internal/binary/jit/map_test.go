package jit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMapSpellings(t *testing.T) {
	for name, text := range map[string]string{
		"plain":            "7fa0 1c void f(int)\n",
		"prefixes":         "0x0000000000007fa0 0X000000000000001c void f(int)\n",
		"upper case":       "7FA0 1C void f(int)\n",
		"CRLF":             "\r\n7fa0 1c void f(int)\r\n\r\n",
		"BOM":              "\uFEFF7fa0 1c void f(int)\n",
		"blanks":           "\n \t7fa0\t1c   void f(int) \t\n  \n",
		"no final newline": "7fa0 1c void f(int)",
		"cut in a start":   "7fa0 1c void f(int)\n0x",
		"cut in a size":    "7fa0 1c void f(int)\n7fbc 1",
		"empty entry":      "7fa0 1c void f(int)\n7fa0 0 g\n",
	} {
		t.Run(name, func(t *testing.T) {
			m := ParseMap([]byte(text))
			if err := m.Err(); err != nil {
				t.Error(err)
			}
			for addr, want := range map[uint64]bool{0x7f9f: false, 0x7fa0: true, 0x7fbb: true, 0x7fbc: false} {
				name, start, ok := m.Find(addr)
				if ok != want || ok && (name != "void f(int)" || start != 0x7fa0) {
					t.Errorf("Find(%#x) = %q, %#x, %v", addr, name, start, ok)
				}
			}
		})
	}
}

func TestMapBadLines(t *testing.T) {
	m := ParseMap([]byte("10 8 f\n\nstart size name\n20 8\n30 8g h\nffffffffffffffff 2 wraps\n10000000000000040 8 long\n50 8 g\n"))
	if err := m.Err(); err == nil || !strings.Contains(err.Error(), "line 3 ") || !strings.Contains(err.Error(), "5 such") {
		t.Errorf("Err() = %v, want line 3 and 5 in all", err)
	}
	for addr, want := range map[uint64]string{0: "", 0x10: "f", 0x20: "", 0x30: "", 0x40: "", 0x50: "g", math.MaxUint64: ""} {
		if got, _, _ := m.Find(addr); got != want {
			t.Errorf("Find(%#x) = %q, want %q", addr, got, want)
		}
	}
}

func TestMapNamesOnlyWhatOneFunctionHad(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		width := 8 + r.IntN(55)
		var text strings.Builder
		spans := make([]span, 1+r.IntN(200))
		for i := range spans {
			start, size := r.Uint64N(1<<width), 1+r.Uint64N(1<<r.IntN(width))
			spans[i] = span{start, start + size}
			fmt.Fprintf(&text, "%x %x JS:%cf%d\n", start, size, "~^*"[r.IntN(3)], i/20)
		}
		m := ParseMap([]byte(text.String()))
		for _, probe := range spans {
			for _, addr := range []uint64{probe.start - 1, probe.start, probe.end - 1, probe.end} {
				want, functions := "", map[int]bool{}
				for i, s := range spans {
					if s.start <= addr && addr < s.end {
						want = fmt.Sprint("f", i/20)
						functions[i/20] = true
					}
				}
				if len(functions) > 1 {
					want = ""
				}
				if got, _, _ := m.Find(addr); Name(got) != want {
					t.Fatalf("seed %d: Find(%#x) = %q, want %q", seed, addr, got, want)
				}
			}
		}
	}
}

func TestName(t *testing.T) {
	for _, raw := range []string{"JS:*f", "JS:~f", "JS:^f", "JS:+f", "JS:*'f", "JS:f", "LazyCompile:*f", "Function:^f", "InterpretedFunction:f"} {
		if got := Name(raw + " /a.js:1:2"); got != "f /a.js:1:2" {
			t.Errorf("Name(%q) = %q", raw, got)
		}
	}
	for raw, want := range map[string]string{
		"Eval:~ /a.js:1:1":   "(anonymous) /a.js:1:1",
		"JS:* /a.js:1:1":     "(anonymous) /a.js:1:1",
		"JS:fib-0-liftoff":   "fib-0",
		"JS:fib-0-turbofan":  "fib-0",
		"Builtin:JSEntry":    "Builtin:JSEntry",
		"RegExp:^a*":         "RegExp:^a*",
		"Function::~Functor": "Function::~Functor",
		"py::f:/a.py":        "py::f:/a.py",
		"int Fib.fib(int)":   "int Fib.fib(int)",
	} {
		if got := Name(raw); got != want {
			t.Errorf("Name(%q) = %q, want %q", raw, got, want)
		}
	}
}

func FuzzParseMap(f *testing.F) {
	f.Add([]byte("\uFEFF0x10 8 f\r\n\n14\t400 JS:*g a.js:1:1\n20 8"), uint64(0x15))
	f.Add([]byte("0 ffffffffffffffff all\n"), uint64(1<<63))
	f.Fuzz(func(t *testing.T, data []byte, addr uint64) {
		name, start, ok := ParseMap(data).Find(addr)
		if ok && (start > addr || name == "" || strings.Contains(name, "\n")) {
			t.Errorf("Find(%#x) = %q, %#x", addr, name, start)
		}
	})
}

func BenchmarkParseMap(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	var data []byte
	for i := range 100_000 {
		data = fmt.Appendf(data, "%x %x JS:*function%d /srv/app/lib/module.js:12:34\n", 0x7f0000000000+r.Uint64N(1<<27), 1+r.IntN(2000), i)
	}
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		ParseMap(data)
	}
}
