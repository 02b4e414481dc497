package kallsyms

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

const sample = `0000000000000000 A fixed_percpu_data
ffffffff81000000 t startup
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000000 t __pi__text
ffffffff81000100 T __pfx___schedule
ffffffff81000100 T __sched_text_start
ffffffff81000110 t __schedule
ffffffff81000200 t __do_sys_getpid
ffffffff81000200 T __x64_sys_getpid
ffffffff81000280 t $d.1
ffffffff81000300 W weak
ffffffff81000300 t getpid_end
ffffffff81000380 T fpu_end
ffffffff81000380 T __lock_text_end
ffffffff81000400 r table
ffffffff81000500 T __entry_text_start
ffffffff81000600 T last
ffffffff81100000 T _etext
ffffffff82000000 D jiffies
ffffffff83000000 t early
ffffffff83000000 T _sinittext
ffffffff83000100 T _einittext
ffffffff83000200 T exit
ffffffffc0001200 t second	[snd_pcm]
ffffffffc0001000 t first	[snd_pcm]
ffffffffc0001000 t $x	[snd_pcm]
ffffffffc0000000 d state	[snd_pcm]
ffffffffc0009000 t init	[snd_pcm]
ffffffffc0002000 T other	[ext4]
ffffffffc0003000 b only_data	[empty]
ffffffffc0010100 t bpf_prog_2_b	[bpf]
ffffffffc0010000 t bpf_prog_1_a	[bpf]
`

func parse(t testing.TB, text string) *Table {
	t.Helper()
	table, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestFind(t *testing.T) {
	const wide = 0xffffffff00000000
	kernel, modules, _ := strings.Cut(sample, "ffffffff81000300")
	for form, test := range map[string]struct {
		text string
		high uint64
	}{
		"plain":       {sample, wide},
		"CRLF":        {"\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"), wide},
		"blank lines": {strings.ReplaceAll(sample, "\n", "\n \n\n"), wide},
		"spaces":      {strings.ReplaceAll(sample, "\t", "   "), wide},
		"cut":         {sample + "ffffffffc001", wide},
		"unsorted":    {"ffffffff81000300" + modules + kernel, wide},
		"32 bits":     {strings.ReplaceAll(sample[8:], "ffffffff", ""), 0},
	} {
		t.Run(form, func(t *testing.T) {
			table := parse(t, test.text)
			for _, probe := range []struct {
				module string
				addr   uint64
				want   string
			}{
				{"", 0x80ffffff, ""},
				{"", 0x81000000, "startup"},
				{"", 0x810000ff, "startup"},
				{"", 0x81000100, "__schedule"},
				{"", 0x81000110, "__schedule"},
				{"", 0x81000290, "__x64_sys_getpid"},
				{"", 0x8100037f, "weak"},
				{"", 0x810003ff, "fpu_end"},
				{"", 0x81000400, ""},
				{"", 0x81000500, "__entry_text_start"},
				{"", 0x810fffff, "last"},
				{"", 0x81100000, ""},
				{"", 0x82000000, ""},
				{"", 0x830000ff, "early"},
				{"", 0x83000100, ""},
				{"", 0x83000200, ""},
				{"", 0xc0001000, ""},
				{"snd_pcm", 0x81000000, ""},
				{"snd_pcm", 0xc0000fff, ""},
				{"snd-pcm", 0xc0001000, "first"},
				{"snd_pcm", 0xc0001fff, "second"},
				{"snd_pcm", 0xc0002000, ""},
				{"snd_pcm", 0xc000afff, "init"},
				{"snd_pcm", 0xc000b000, ""},
				{"ext4", 0xc0002000, "other"},
				{"absent", 0xc0002000, ""},
				{"bpf", 0xc00100ff, "bpf_prog_1_a"},
				{"bpf", 0xc0010100, "bpf_prog_2_b"},
			} {
				if got, ok := table.Find(probe.module, test.high|probe.addr); got != probe.want || ok != (got != "") {
					t.Errorf("Find(%q, %#x) = %q, %v; want %q", probe.module, probe.addr, got, ok, probe.want)
				}
			}
			for name, want := range map[string]uint64{"_text": 0x81000000, "_etext": 0x81100000, "jiffies": 0x82000000, "_edata": 0, "first": 0} {
				if got, ok := table.Address(name); ok != (want != 0) || ok && got != test.high|want {
					t.Errorf("Address(%q) = %#x, %v", name, got, ok)
				}
			}
			for name, want := range map[string]uint64{"snd-pcm": 0xc0001000, "bpf": 0xc0010000, "empty": 0, "absent": 0} {
				if got, ok := table.ModuleStart(name); ok != (want != 0) || ok && got != test.high|want {
					t.Errorf("ModuleStart(%q) = %#x, %v", name, got, ok)
				}
			}
		})
	}
}

func TestCutBeforeEndOfText(t *testing.T) {
	for _, last := range []string{"c0001000 T last\n", "c0001000 T last\nc0001100 T nex"} {
		table := parse(t, "c0000000 T first\n"+last)
		for addr, want := range map[uint64]string{0xc0001000: "last", 0xc0100000: ""} {
			if got, _ := table.Find("", addr); got != want {
				t.Errorf("Find(%#x) = %q, want %q", addr, got, want)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"0000000000000000 T _text\n0000000000000000 t f\t[m]\n": "kptr_restrict",
		"\n":                                   "no symbols",
		"c0000000 T f\n\nc000001g T g\n":       "line 3 ",
		"cat: kallsyms: Permission denied\n":   "line 1 ",
		"c0000000 T f\nc0000010\nc0000020 T h": "line 2 ",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): got %v, want %q", text, err, want)
		}
	}
}

// perf names the same samples of this machine's kernel as the oracle.
func TestAgainstPerf(t *testing.T) {
	recording := testenv.Record(t, []string{"-g", "-F", "10000"}, "sh", "-c", "for i in $(seq 40); do ls -lR /proc/sys/vm; done >/dev/null")
	data, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		t.Fatal(err)
	}
	table, err := Parse(data)
	if err != nil {
		testenv.Unavailable(t, "/proc/kallsyms: %v", err)
	}
	frames := strings.Split(testenv.Run(t, "perf", "script", "-i", recording, "-F", "ip,sym,dso"), "\n")
	slices.Sort(frames)
	checked := 0
	for _, frame := range slices.Compact(frames) {
		var addr uint64
		var want string
		if _, err := fmt.Sscanf(frame, "%x %s ([kernel.kallsyms])", &addr, &want); err != nil || rank(want) != function || addr >= table.textEnd {
			continue
		}
		checked++
		if got, _ := table.Find("", addr); got != trimPadding(want) {
			t.Errorf("Find(%#x) = %q, but perf says %q", addr, got, want)
		}
	}
	if checked == 0 {
		testenv.Unavailable(t, "perf named no kernel frames")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample), "snd-pcm", uint64(0xffffffffc0001000))
	f.Add([]byte("c0000000 T f\r\nbf000000 t $a\t[m]"), "", uint64(0xc0000004))
	f.Fuzz(func(t *testing.T, data []byte, module string, addr uint64) {
		table, err := Parse(data)
		if err != nil {
			return
		}
		table.Address(module)
		table.ModuleStart(module)
		if name, ok := table.Find(module, addr); ok != (name != "") || !bytes.Contains(data, []byte(name)) {
			t.Errorf("Find = %q, %v", name, ok)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	var data []byte
	for i := range uint64(120_000) {
		data = fmt.Appendf(data, "%x t %s%d\n", 0xffffffff81000000+160*i, "a_function_of_the_kernel_with_a_name"[:5+i*i%31], i)
	}
	data = append(data, "ffffffff83000000 T _etext\n"...)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := Parse(data); err != nil {
			b.Fatal(err)
		}
	}
}
