package jit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// encode lays out uint32s, uint64s, bytes and NUL-terminated strings.
func encode(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = append([]byte(text), 0)
		}
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, field); err != nil {
			panic(err)
		}
	}
	return data
}

func header(pad uint32, flags uint64) []byte {
	return encode([]uint32{dumpMagic, 1, dumpHeaderSize, 62, pad, 1}, uint64(1), flags)
}

func record(kind uint32, time uint64, fields ...any) []byte {
	body := encode(fields...)
	return encode(kind, uint32(recordHeaderSize+len(body)), time, body)
}

func load(time, number, start, size uint64, name string) []byte {
	return record(codeLoad, time, []uint64{0, start, start, size, number}, name, bytes.Repeat([]byte{byte(number)}, int(size)))
}

func move(time, number, from, to, size uint64) []byte {
	return record(codeMove, time, []uint64{0, to, from, to, size, number})
}

// lines says that line 10 of a.js begins at start+first, line 11 at 8 bytes on, and line 3 of b.js at 16.
func lines(start, first uint64) []byte {
	return record(codeDebugInfo, 1, start, uint64(3),
		start+first, uint64(10), "a.js", start+first+8, uint64(11), "\xff", start+first+16, uint64(3), "b.js")
}

func parse(t testing.TB, parts ...[]byte) *Dump {
	t.Helper()
	d, err := ParseDump(slices.Concat(parts...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func nameAt(d *Dump, addr, time uint64) string {
	if c, ok := d.Find(addr, time); ok {
		return c.Name()
	}
	return ""
}

// The model paints each byte of a small memory, and keeps a copy for each moment.
func TestFindAgainstModel(t *testing.T) {
	const base, memorySize = 0x7f00000ff000, 1 << 13
	type placed struct {
		name                string
		number, start, size uint64
		gone                bool
	}
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		var (
			records [][]byte
			live    []*placed
			memory  [memorySize]*placed
			moments = [][]placed{nil}
			probes  []uint64
		)
		for range 100 {
			probes = append(probes, r.Uint64N(memorySize))
		}
		names := map[uint64][]string{}
		for time := uint64(1); time <= 40; time++ {
			p := &placed{name: fmt.Sprint("f", r.IntN(4)), number: uint64(len(live)), size: 1 + r.Uint64N(2<<r.IntN(12))}
			var old *placed
			if len(live) > 0 && r.IntN(3) == 0 {
				old = live[r.IntN(len(live))]
				*p, old.gone = *old, true
			}
			p.start = r.Uint64N(memorySize - p.size)
			if old == nil {
				live = append(live, p)
				records = append(records, load(10*time, p.number, base+p.start, p.size, p.name))
			} else {
				live[p.number] = p
				records = append(records, move(10*time, p.number, base+old.start, base+p.start, p.size))
			}
			for i := range p.size {
				memory[p.start+i] = p
			}
			moment := make([]placed, len(probes))
			for i, addr := range probes {
				if at := memory[addr]; at != nil && !at.gone {
					moment[i] = *at
					names[addr] = append(names[addr], at.name)
				}
			}
			moments = append(moments, moment)
		}
		if seed%2 == 0 {
			r.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		}
		d := parse(t, header(0, 0), slices.Concat(records...))
		for i, addr := range probes {
			for _, time := range append([]uint64{9, 10, 399, 400, never}, r.Uint64N(400)+1, 10*r.Uint64N(40)+10, 10*r.Uint64N(40)+9) {
				var want placed
				if moment := moments[min(time/10, 40)]; moment != nil {
					want = moment[i]
				}
				c, ok := d.Find(base+addr, time)
				if ok != (want.name != "") || ok && (c.Name() != want.name || c.Start != base+want.start || c.Size != want.size ||
					c.Bytes[0] != byte(want.number) || d.Code(c.Index) != c) {
					t.Fatalf("seed %d: at %#x and time %d got %+v, want %+v", seed, addr, time, c, want)
				}
			}
			want := ""
			if seen := slices.Compact(slices.Clone(names[addr])); len(seen) == 1 {
				want = seen[0]
			}
			if got := nameAt(d, base+addr, 0); got != want {
				t.Fatalf("seed %d: at %#x and no time got %q, want %q", seed, addr, got, want)
			}
		}
	}
}

func TestFindDoesNotAllocate(t *testing.T) {
	d := parse(t, header(0, 0), load(10, 1, 0x100, 8, "f"), load(20, 2, 0x100, 8, "f"))
	if n := testing.AllocsPerRun(10, func() { d.Find(0x100, 15); d.Find(0x100, 0) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCycles(t *testing.T) {
	data := slices.Concat(header(0, flagArchTimestamp), load(100, 1, 0x100, 8, "f"), load(100, 2, 0x200, 8, "g"), load(300, 3, 0x100, 8, "h"))
	for _, test := range []struct {
		cycles func(uint64) (uint64, bool)
		last   uint64
		reused string
	}{
		{func(c uint64) (uint64, bool) { return c/2 + 1000, true }, 1150, "f"},
		{func(c uint64) (uint64, bool) { return c, false }, 0, ""},
		{nil, 0, ""},
	} {
		d, err := ParseDump(data, test.cycles)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(d.last, []string{nameAt(d, 0x100, 1149), nameAt(d, 0x200, 1149)})
		if want := fmt.Sprint(test.last, []string{test.reused, "g"}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCutDump(t *testing.T) {
	whole := slices.Concat(header(0, 0), record(99, 5, "a future kind"), load(10, 1, 0x100, 8, "f"))
	next := load(20, 2, 0x100, 8, "g")
	tails := [][]byte{make([]byte, 4096)} // as in a file that was sized ahead
	for n := range next {
		tails = append(tails, next[:n])
	}
	for _, tail := range tails {
		d := parse(t, whole, tail)
		if nameAt(d, 0x100, 30) != "f" || d.last != 10 || d.Code(1) != nil {
			t.Errorf("with %d more bytes: %+v", len(tail), d)
		}
	}
}

func TestNotADump(t *testing.T) {
	for want, data := range map[string][]byte{
		"cut short":     header(0, 0)[:39],
		"big-endian":    append([]byte("JiTD"), header(0, 0)[4:]...),
		"not a jitdump": []byte("7fa0 1c f\n"),
	} {
		if _, err := ParseDump(data, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLines(t *testing.T) {
	const whole = "a.js:10 a.js:10 a.js:11 b.js:3 :0"
	misread := lines(0x1000, 0)
	misread[recordHeaderSize+8] = 2 // of 3 entries
	for name, test := range map[string]struct {
		pad        uint32
		lines      []byte
		name, want string
	}{
		"as specified":             {0, lines(0x1000, 0), "f", whole},
		"after an ELF header":      {0, lines(0x1000, 0x40), "f", whole},
		"after a 32-bit header":    {v8Padding, lines(0x1000, 0x34), "f", whole},
		"after a program header":   {0, lines(0x1000, 0x80), "f", whole},
		"V8, none for the entry":   {v8Padding, lines(0x1000, 0x48), "f", ":0 :0 a.js:10 b.js:3 :0"},
		"V8 baseline":              {v8Padding, lines(0x1000, 0x40), "JS:^f", ":0 :0 :0 :0 :0"},
		"of other code":            {0, lines(0x3000, 0), "f", ":0 :0 :0 :0 :0"},
		"that do not fill records": {0, misread, "f", ":0 :0 :0 :0 :0"},
	} {
		t.Run(name, func(t *testing.T) {
			d := parse(t, header(test.pad, 0), test.lines, load(9, 2, 0x5000, 8, "another thread's"),
				load(10, 1, 0x1000, 32, test.name), move(20, 1, 0x1000, 0x2000, 32), load(30, 3, 0x1000, 32, "no lines"))
			for _, c := range []*Code{d.Code(1), d.Code(2)} {
				var got []string
				for _, offset := range []uint64{0, 7, 8, 31, 32} {
					file, line := c.Line(c.Start + offset)
					got = append(got, fmt.Sprint(file, ":", line))
				}
				if got := strings.Join(got, " "); got != test.want {
					t.Errorf("at %#x: got %s, want %s", c.Start, got, test.want)
				}
			}
			if file, _ := d.Code(3).Line(0x1010); file != "" {
				t.Errorf("the next code at the address inherited %s", file)
			}
		})
	}
}

func TestV8FreedFileNames(t *testing.T) {
	const freed = "\xbf\xe7\x810\x00\x00\x00\x00\xb8k\x85\x0b\x00\x01\x02\x03"
	damage := func(path string) string {
		return freed[:min(len(freed), len(path))] + path[min(len(freed), len(path)):]
	}
	for script, inlined := range map[string]string{
		"/a/b.js":                     "/a/lib.js",
		"/srv/my app/source/index.js": "/srv/my app/source/other.js",
		"file:///srv/app/index.mjs":   "file:///srv/app/a.mjs",
	} {
		for padding := range maxPadding {
			d := parse(t, header(v8Padding, 0), record(codeDebugInfo, 1, []uint64{0x1000, 4},
				[]uint64{0x1040, 1}, damage(script), []uint64{0x1041, 2}, damage(inlined),
				[]uint64{0x1042, 3}, "node:path", []uint64{0x1043, 4}, damage(script), make([]byte, padding)),
				load(2, 1, 0x1000, 8, "JS:*get f "+script+":1:14"))
			for offset, want := range []string{script + ":1", ":0", "node:path:3", script + ":4"} {
				if file, line := d.Code(0).Line(0x1000 + uint64(offset)); fmt.Sprint(file, ":", line) != want {
					t.Errorf("offset %d, padding %d: got %q:%d, want %s", offset, padding, file, line, want)
				}
			}
		}
	}
}

func FuzzParseDump(f *testing.F) {
	f.Add(slices.Concat(header(v8Padding, 0), lines(0x100, 0x40), load(10, 1, 0x100, 32, "JS:*f"), move(20, 1, 0x100, 0x200, 32)), uint64(0x208), uint64(25))
	f.Fuzz(func(t *testing.T, data []byte, addr, time uint64) {
		d, err := ParseDump(data, func(c uint64) (uint64, bool) { return c * 3, c%7 != 0 })
		if err != nil {
			return
		}
		if c, ok := d.Find(addr, time); ok && addr-c.Start >= c.Size {
			t.Errorf("Find(%#x) = %+v", addr, c)
		}
		for i := range d.codes {
			c := d.Code(i)
			if _, line := c.Line(c.Start + addr%c.Size); line < 0 || c.Bytes != nil && uint64(len(c.Bytes)) != c.Size {
				t.Errorf("line %d in %+v", line, c)
			}
		}
	})
}

func BenchmarkDump(b *testing.B) {
	const codes, area = 100_000, 16 << 20 // each address is used about three times
	r := rand.New(rand.NewPCG(1, 0))
	data := header(0, 0)
	for i := range uint64(codes) {
		data = append(data, load(1+i, i, r.Uint64N(area), 1+r.Uint64N(1000), "JS:*f /srv/app/lib/module.js:12:34")...)
	}
	b.Run("Parse", func(b *testing.B) {
		for b.Loop() {
			_, _ = ParseDump(data, nil)
		}
	})
	d := parse(b, data)
	b.Run("Find", func(b *testing.B) {
		for b.Loop() {
			d.Find(r.Uint64N(256)*area/256, 1+r.Uint64N(codes))
		}
	})
}
