package saved

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	runtimepprof "runtime/pprof"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/report/top"
)

var held []byte

//go:noinline
func hold() { held = make([]byte, 32<<20) }

func heapProfile(t testing.TB) []byte {
	t.Helper()
	hold()
	runtime.GC()
	var encoded bytes.Buffer
	if err := runtimepprof.WriteHeapProfile(&encoded); err != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}

func read(t testing.TB, data []byte) *pprof.Profile {
	t.Helper()
	p, err := Read(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestGoHeap(t *testing.T) {
	m, err := Model(read(t, heapProfile(t)))
	if err != nil {
		t.Fatal(err)
	}
	table := top.New(m, top.Function)
	if first := table.Rows[0]; table.Event != "inuse_space" || !strings.HasSuffix(first.Name, ".hold") || first.Self != int64(len(held)) {
		t.Errorf("%s has first %+v, want the %d bytes of hold", table.Event, first, len(held))
	}
	var folded strings.Builder
	if err := fold.Write(&folded, m, fold.Weight, 1); err != nil {
		t.Fatal(err)
	}
	if strings.Count(folded.String(), ".hold 33554432\n") != 1 {
		t.Errorf("want one line for hold in:\n%s", &folded)
	}
}

func TestFilter(t *testing.T) {
	data := heapProfile(t)
	for spec, want := range map[filter.Spec]string{
		{Event: "alloc_space"}:   "alloc_objects/count, alloc_space/bytes",
		{Event: "inuse_objects"}: "inuse_objects/count",
		{PID: "1"}:               "--pid: the profile's samples have no pid label",
		{CPU: "1"}:               "--cpu needs the recording: a saved profile does not have its samples' CPUs",
	} {
		f, err := filter.New(spec)
		if err != nil {
			t.Fatal(err)
		}
		p := read(t, data)
		err = Filter(p, spec, f)
		got := File{Profile: p}.columns()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", spec, got, want)
		}
	}
}

func TestBadInput(t *testing.T) {
	for _, data := range []string{"", "\nsome text that starts with a blank line", "main;work 12\n", "\x7fELF\x02\x01\x01\x00"} {
		if _, err := Read(strings.NewReader(data)); !errors.Is(err, ErrNotProfile) {
			t.Errorf("%q: got %v", data, err)
		}
	}
	data := heapProfile(t)
	if _, err := Read(bytes.NewReader(data[:len(data)/2])); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("half a profile: got %v", err)
	}
}

func FuzzModel(f *testing.F) {
	var plain bytes.Buffer
	if err := read(f, heapProfile(f)).WriteUncompressed(&plain); err != nil {
		f.Fatal(err)
	}
	f.Add(plain.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		Count(p)
		m, err := Model(p)
		if err != nil {
			return
		}
		for _, by := range []top.By{top.Function, top.Line, top.Binary, top.Thread} {
			if err := top.New(m, by).WriteTable(io.Discard, 40); err != nil {
				t.Fatal(err)
			}
		}
	})
}
