package perfdata

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
)

var basic = fakeperf.Event{Name: "basic", SampleType: fakeperf.Basic}

func readerOf(t *testing.T, source io.Reader) *Reader {
	t.Helper()
	r, err := NewReader(source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func streamOf(t *testing.T, data []byte) *Reader {
	t.Helper()
	return readerOf(t, bytes.NewReader(data))
}

func write(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t *testing.T, path string) *Reader {
	t.Helper()
	r, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func readAll(t *testing.T, r *Reader) (records []Record) {
	t.Helper()
	for record := r.Next(); record != nil; record = r.Next() {
		records = append(records, *record)
	}
	if err := r.Err(); err != nil {
		t.Fatal(err)
	}
	return records
}

// addresses returns each sample's IP, by which these tests tell samples apart.
func addresses(t *testing.T, r *Reader) (ips []int) {
	t.Helper()
	for _, record := range readAll(t, r) {
		var s Sample
		if record.Type == RecordSample && record.Sample(&s) {
			ips = append(ips, int(s.IP))
		}
	}
	return ips
}

func checkWhole(t *testing.T, r *Reader, want []int) {
	t.Helper()
	if got := addresses(t, r); !slices.Equal(got, want) || len(r.Damage()) > 0 {
		t.Errorf("%d samples starting %v, want %d starting %v; damage: %v",
			len(got), got[:min(len(got), 9)], len(want), want[:min(len(want), 9)], r.Damage())
	}
}

// shuffled returns a recording as disordered as perf's rounds allow, with many
// equal times and sizes up to the largest, and its samples' addresses in time order.
func shuffled() (*fakeperf.Recording, []int) {
	random := rand.New(rand.NewPCG(9, 10))
	r := fakeperf.New(basic, fakeperf.Event{Name: "raw", SampleType: fakeperf.Basic | fakeperf.Raw})
	var times, order []int
	floor, latest := 1, 1
	for range 30 {
		previous := latest
		for range random.IntN(5) { // CPUs
			at := fakeperf.At{Time: floor + random.IntN(500)}
			for range random.IntN(1500) {
				at.Time += random.IntN(2)
				if at.Event = 0; random.IntN(300) > 0 {
					r.Sample(at, len(times), 1)
				} else {
					raw := make([]byte, min(8*random.IntN(9000)+4, 65476))
					at.Event = 1
					r.Sample(at, len(times), 1, uint32(len(raw)), raw)
				}
				order, times, latest = append(order, len(times)), append(times, at.Time), max(latest, at.Time)
			}
		}
		r.Round()
		floor = previous
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	return r, order
}

func TestEveryFormGivesTimeOrder(t *testing.T) {
	r, want := shuffled()
	for name, data := range map[string][]byte{
		"file": r.File(), "pipe": r.Pipe(),
		"file -z": r.Compressed(81, 65527).File(), "pipe -z": r.Compressed(81, 333).Pipe(),
		"file -z, padded": r.Compressed(83, 1001).File(), "pipe -z, padded": r.Compressed(83, 65000).Pipe(),
		"gzip file": fakeperf.Gzip(r.File()), "gzip pipe": fakeperf.Gzip(r.Pipe()),
		"zstd file": fakeperf.Zstd(r.File()), "zstd pipe -z": fakeperf.Zstd(r.Compressed(83, 999).Pipe()),
	} {
		t.Run(name, func(t *testing.T) {
			mapped := open(t, write(t, t.TempDir(), "perf.data", data))
			for _, r := range []*Reader{mapped, readerOf(t, iotest.HalfReader(bytes.NewReader(data)))} {
				checkWhole(t, r, want)
				if r.Machine != "x86_64" || len(r.Events) != 2 || r.Events[1].Name != "raw" {
					t.Errorf("header: %+v", r.Header)
				}
				if done, total := r.Progress(); total != 0 && done != total {
					t.Errorf("progress ends at %d of %d", done, total)
				}
			}
		})
	}
}

func TestDirectoryIsMergedByTime(t *testing.T) {
	dir, header := t.TempDir(), fakeperf.New(basic)
	header.Comm(fakeperf.At{PID: 1}, "first")
	write(t, dir, "data", header.File())
	write(t, dir, "data.3", nil)
	write(t, dir, "data.old", []byte("not a part"))
	if err := os.Mkdir(filepath.Join(dir, "kcore_dir"), 0o755); err != nil {
		t.Fatal(err)
	}
	parts := []*fakeperf.Recording{fakeperf.New(), fakeperf.New(), fakeperf.New()}
	var want []int
	for i := range 3000 {
		parts[i*i/7%3].Sample(fakeperf.At{Time: i + 1}, i, 1)
		want = append(want, i)
	}
	parts[1], parts[2] = parts[1].Compressed(81, 100), parts[2].Compressed(83, 77)
	for i, part := range parts {
		write(t, dir, fmt.Sprint("data.", i), part.Records)
	}
	checkWhole(t, open(t, dir), want)
}

func TestRecordsThatAreSkipped(t *testing.T) {
	decoy := fakeperf.Record(9, 0, 1, 666, 0, 0, 1)
	decoys := bytes.Repeat(decoy, 50000) // longer than a stream's buffer
	for name, skipped := range map[string][]byte{
		"unknown kernel record":       fakeperf.Record(55, 0, decoy),
		"unknown record, unaligned":   fakeperf.Record(200, 0, []byte("odd")),
		"AUX payload":                 pack(fakeperf.Record(71, 0, len(decoys), 0, 0, 0, 0), decoys),
		"tracing data":                pack(fakeperf.Record(66, 0, uint32(len(decoy))), decoy),
		"tracing data, padded":        pack(fakeperf.Record(66, 0, uint32(len(decoy)), uint32(0)), decoy),
		"simpleperf's tracing data":   fakeperf.Record(66, 0, uint32(len(decoy)), decoy),
		"simpleperf's kernel symbols": pack(uint32(32769), uint16((8+len(decoys))>>16), uint16(8+len(decoys)), decoys),
	} {
		t.Run(name, func(t *testing.T) {
			r := fakeperf.New(basic)
			r.Sample(fakeperf.At{}, 1, 1)
			r.Records = append(r.Records, skipped...)
			r.Sample(fakeperf.At{}, 2, 1)
			for _, data := range [][]byte{r.File(), r.Pipe(), r.Compressed(81, 999).Pipe()} {
				checkWhole(t, streamOf(t, data), []int{1, 2})
			}
		})
	}
}

func TestSimpleperfGivesIDsInARecord(t *testing.T) {
	r := fakeperf.New(basic, basic)
	r.Add(32774, 0, 2, 9, 40, 1, 41)
	r.Sample(fakeperf.At{Event: 40}, 1, 1)
	if got := readAll(t, streamOf(t, r.File()))[0].Event.Index; got != 1 {
		t.Errorf("the sample is of event %d", got)
	}
}

func TestCutAtEveryByte(t *testing.T) {
	r := fakeperf.New(basic)
	for i := range 3 {
		r.Sample(fakeperf.At{Time: 1 + i}, i, 1)
	}
	size := len(r.Records) / 3
	for form, data := range map[string][]byte{"file": r.File(), "pipe": r.Pipe()} {
		start := bytes.Index(data, r.Records)
		for n := range data {
			reader, err := NewReader(bytes.NewReader(data[:n]))
			if err != nil {
				if n >= start || strings.Contains(err.Error(), "endian") {
					t.Errorf("%s of %d bytes: %v", form, n, err)
				}
				continue
			}
			whole := min(max(n-start, 0)/size, 3)
			got, damage, stop := addresses(t, reader), reader.Damage(), start+whole*size
			switch reader.Close(); {
			case len(got) != whole:
				t.Errorf("%s of %d bytes: %d samples, want %d", form, n, len(got), whole)
			case n < start, form == "pipe" && n == stop: // a pipe can end after any record
			case len(damage) != 1 || damage[0].Offset != int64(stop) || whole < 3 && damage[0].Left != int64(n-stop):
				t.Errorf("%s of %d bytes: %v, want a stop at %d", form, n, damage, stop)
			}
		}
	}
}

func TestDamage(t *testing.T) {
	// The junk comes after one sample, and before another.
	with := func(junk []byte) *fakeperf.Recording {
		r := fakeperf.New(basic)
		r.Sample(fakeperf.At{}, 1, 1)
		r.Records = slices.Concat(r.Records, junk, r.Records)
		return r
	}
	compressed := func(payload string) []byte { return fakeperf.Record(81, 0, []byte(payload)) }
	killed := with(nil)
	unfinished := killed.File()
	unfinished = unfinished[:bytes.Index(unfinished, killed.Records)+len(killed.Records)-1]
	clear(unfinished[48:56])
	badSum := fakeperf.Gzip(with([]byte("junk")).Pipe())
	badSum[len(badSum)-8]++
	for name, c := range map[string]struct {
		data []byte
		says string
	}{
		"a sample of size 0":    {with(pack(uint32(9), uint32(0))).Pipe(), "not a record; stopped at byte 412 with 56 bytes left"},
		"text":                  {with([]byte("[ perf record: Woken up ]")).File(), "not a record; stopped at byte 304 with 73 bytes left"},
		"zeros":                 {with(make([]byte, 64)).File(), "not a record"},
		"an endless payload":    {with(fakeperf.Record(71, 0, -1)).Pipe(), "cut short"},
		"junk compressed":       {with(make([]byte, 8)).Compressed(81, 9).File(), "inside the compressed records"},
		"not zstd":              {with(compressed("not zstd at all")).File(), "compressed records are damaged"},
		"a window of 256 MiB":   {with(compressed("\x28\xb5\x2f\xfd\x00\x90\x00\x00\x00")).File(), "window size"},
		"killed":                {unfinished, "perf was killed"},
		"a wrong gzip checksum": {badSum, "checksum"},
	} {
		r := streamOf(t, c.data)
		if got := addresses(t, r); len(got) != 1 || len(r.Damage()) != 1 || !strings.Contains(r.Damage()[0].String(), c.says) {
			t.Errorf("%s: samples %v and damage %v, want one of each, and %q", name, got, r.Damage(), c.says)
		}
	}
}

func TestRefusals(t *testing.T) {
	file := fakeperf.New(basic).File()
	patched := func(at int, v any) []byte { return slices.Concat(file[:at], pack(v), file[at+8:]) }
	many := fakeperf.New(slices.Repeat([]fakeperf.Event{basic}, maxEvents+1)...)
	// Each of these events claims most of the file as its ids.
	overlapping := fakeperf.New(basic, basic, basic).File()
	for i := range 3 {
		copy(overlapping[104+3*8+i*144+128:], pack(0, 512))
	}
	for name, c := range map[string]struct {
		data []byte
		says string
	}{
		"empty":                 {nil, "not a perf recording: it is empty"},
		"text":                  {[]byte("this is not a recording"), "not a perf recording"},
		"compressed twice":      {fakeperf.Gzip(fakeperf.Gzip(file)), "not a perf recording"},
		"big-endian":            {[]byte("2ELIFREP\x00\x00\x00\x00\x00\x00\x00\x68"), "big-endian"},
		"old and big-endian":    {[]byte("PERFFILE\x00\x00\x00\x00\x00\x00\x00\x68"), "big-endian"},
		"the old magic alone":   {[]byte("PERFFILE"), "cut short"},
		"attributes of size 0":  {patched(16, 0), "header is damaged"},
		"endless attributes":    {patched(32, -1), "header is damaged"},
		"records past the end":  {patched(40, -1), "header is damaged"},
		"a pipe with no events": {pack([]byte("PERFILE2"), 16, fakeperf.Record(9, 0, 1)), "describes no event"},
		"too many events":       {many.File(), "more than 16384 events"},
		"overlapping ids":       {overlapping, "ids overlap"},
		"a window of 2 GiB":     {[]byte("\x28\xb5\x2f\xfd\x00\xa8\x00\x00\x00"), "window size"},
	} {
		if _, err := NewReader(bytes.NewReader(c.data)); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: %v, want %q", name, err, c.says)
		}
	}
	if _, err := Open(t.TempDir()); err == nil || !strings.Contains(err.Error(), "directory") {
		t.Errorf("an empty directory: %v", err)
	}
}

func TestBuildIDs(t *testing.T) {
	r := fakeperf.New(basic)
	add := func(misc uint16, id int, path string) { r.Add(67, misc, int32(-1), id, 0, uint32(0), uint32(8), path) }
	add(fakeperf.Kernel, 1, "/boot/vmlinux-6.1")
	add(fakeperf.GuestUser, 2, "/short")
	add(fakeperf.User|1<<15, 3, "/short")
	add(fakeperf.User|1<<15, 3, "/short")
	for id := range 2 * maxIDsPerPath {
		add(fakeperf.User, id, "/many")
	}
	ids := streamOf(t, r.Pipe()).BuildIDs
	got, want := fmt.Sprint(ids[KernelName], ids["/short"]), fmt.Sprint([][]byte{pack(1, 0, uint32(0))}, [][]byte{pack(3)})
	if got != want || len(ids["/many"]) != maxIDsPerPath {
		t.Errorf("got %s and %d of one path, want %s", got, len(ids["/many"]), want)
	}
}

// endless yields its data again and again.
type endless struct {
	data []byte
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.read%len(e.data):])
	e.read += n
	return n, nil
}

func TestStreamsNeedFewBuffers(t *testing.T) {
	sample := fakeperf.New(basic)
	sample.Sample(fakeperf.At{Time: 1}, 0, 1, make([]byte, 8000))
	round := pack(bytes.Repeat(sample.Records, 100), fakeperf.Record(68, 0))
	const payload = 64 << 20
	for name, body := range map[string]io.Reader{
		"samples": io.LimitReader(&endless{data: round}, int64(80*len(round))),
		"AUX data": io.MultiReader(bytes.NewReader(fakeperf.Record(71, 0, payload)),
			io.LimitReader(&endless{data: round}, payload), bytes.NewReader(round)),
	} {
		r := readerOf(t, io.MultiReader(bytes.NewReader(fakeperf.New(basic).Pipe()), body))
		for r.Checkpoint()(); r.Next() != nil; {
			r.Checkpoint()()
		}
		if r.Checkpoint()(); len(r.memory.free) > 8 || len(r.Damage()) > 0 {
			t.Errorf("%s: %d buffers; damage: %v", name, len(r.memory.free), r.Damage())
		}
	}
}

func TestWaitingIsBoundedWithoutRounds(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 600 MB")
	}
	for _, padding := range []int{0, 60000} { // many records, and many buffers
		r := fakeperf.New(basic)
		header := r.Pipe()
		r.Sample(fakeperf.At{Time: 1}, 0, 1, make([]byte, padding))
		body := &endless{data: bytes.Repeat(r.Records, 100)}
		reader, err := NewReader(io.MultiReader(bytes.NewReader(header), io.LimitReader(body, 600<<20)))
		if err != nil {
			t.Fatal(err)
		}
		limit := min(maxWaitingRecords*len(r.Records), maxWaitingChunks*chunkSize) + 8*chunkSize
		if reader.Next() == nil || body.read > limit {
			t.Errorf("read %d bytes for the first record, want at most %d", body.read, limit)
		}
		reader.Close()
	}
}

func TestLargeRoundsKeepTheirOrder(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 600 MB")
	}
	for _, marked := range []bool{true, false} {
		first, sample, late := fakeperf.New(basic), fakeperf.New(basic), fakeperf.New(basic)
		if marked {
			first.Round()
		}
		sample.Sample(fakeperf.At{Time: 2}, 0, 1, make([]byte, 60000))
		late.Mmap(fakeperf.At{Time: 1}, 0, 1, 0, "/late")
		samples := io.LimitReader(&endless{data: sample.Records}, int64(10000*len(sample.Records)))
		r := readerOf(t, io.MultiReader(bytes.NewReader(first.Pipe()), samples, bytes.NewReader(late.Records)))
		r.Checkpoint()
		inOrder := r.Next().Type == RecordMmap
		for r.Next() != nil {
			r.Checkpoint()()
		}
		if said := r.Overtaken() > 0; inOrder != marked || said == marked {
			t.Errorf("with a round's marker: %v; in order: %v; overtaken: %d", marked, inOrder, r.Overtaken())
		}
		r.Close()
	}
}

func FuzzRecords(f *testing.F) {
	r := fakeperf.New(basic, fakeperf.Event{SampleType: fakeperf.Basic | 0x3c30, ReadFormat: 12, UserRegs: 0x1c0})
	at := fakeperf.At{Event: 1, PID: 1, Time: 5}
	r.Comm(at, "sh")
	r.Mmap(at, 0x1000, 0x1000, 0, "/sh")
	r.Sample(at, 1, 1, 1, 5, 2, counted(fakeperf.InUser, 1), uint32(4), uint32(0), 1, 1, 2, 3, 2, 6, 7, 8, 8, 0, 8)
	r.Round()
	for _, seed := range [][]byte{r.File(), r.Pipe(), r.Compressed(83, 50).Pipe(), fakeperf.Gzip(r.Pipe())} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := NewReader(bytes.NewReader(data))
		if err != nil {
			return
		}
		defer r.Close()
		for record := r.Next(); record != nil; record = r.Next() {
			decodeAsAnything(record, r.Arch())
			r.Checkpoint()()
		}
		for _, d := range r.Damage() {
			if d.Offset < 0 || d.Left < 0 || d.Problem == "" {
				t.Errorf("damage: %+v", d)
			}
		}
	})
}

func decodeAsAnything(r *Record, arch frame.Arch) {
	r.Event.BaseName()
	r.Mmap()
	r.Comm()
	r.Task()
	r.Lost()
	r.Ksymbol()
	r.DeferredChain()
	var s Sample
	if r.Sample(&s) {
		s.Chains(r.Mode())
		s.OffCPU()
		s.UserRegs(arch, new(frame.Regs))
		for range s.Counters() {
		}
	}
}
