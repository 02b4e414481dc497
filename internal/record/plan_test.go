package record

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

func TestPlan(t *testing.T) {
	const unlimited, perCPU = math.MaxInt64, 512 << 10
	for _, c := range []struct {
		name string
		o    Options
		m    machine
		want string
	}{
		{"root", Options{}, machine{2, unlimited, 0}, "--call-graph dwarf,65528 -m 16384K -F 999 -e cpu-clock -p 7"},
		{"user", Options{}, machine{2, 2*perCPU + 8<<20, 0}, "--call-graph dwarf,65528 -m 4096K -F 999 "},
		{"old memlock limit", Options{}, machine{2, 2*perCPU + 64<<10, 0}, "--call-graph dwarf,65528 -m 512K -F 99 "},
		{"many CPUs", Options{All: true}, machine{32, unlimited, 0}, "dwarf,65528 -m 8192K -F 249 -e cpu-clock:I -a"},
		{"very many", Options{}, machine{256, unlimited, 0}, "dwarf,16384 -m 1024K -F 99 "},
		{"throttled", Options{}, machine{2, unlimited, 500}, "-F 500 "},
		{"rate given", Options{Rate: 9000}, machine{2, unlimited, 0}, "dwarf,16384 -m 16384K -F 9000 "},
		{"copy given", Options{CallGraph: "dwarf,4096"}, machine{2, 2 * perCPU, 0}, "dwarf,4096 -m 512K -F 999 "},
		{"fp", Options{CallGraph: "fp"}, machine{256, unlimited, 0}, "--call-graph fp -m 1024K -F 999 "},
		{"tracepoint", Options{Events: []string{"sched:sched_switch"}}, machine{2, unlimited, 0}, "-m 16384K -e sched:"},
		{"modifier", Options{Events: []string{"cycles:upp"}}, machine{2, unlimited, 0}, "-F 999 -e cycles:upp"},
		{"off-CPU", Options{OffCPU: true}, machine{2, unlimited, 0}, "stack-size=16384/ --switch-events"},
		{"off-CPU, copy given", Options{OffCPU: true, CallGraph: "dwarf,65528"}, machine{2, unlimited, 0}, "period=1/ --switch-events"},
		{"period", Options{PerfArgs: []string{"-c", "5"}}, machine{2, unlimited, 0}, "-m 16384K -e cpu-clock -p 7 -c 5"},
	} {
		if got := strings.Join(c.o.perfArgs(newPlan(&c.o, c.m), []int{7}), " "); !strings.Contains(got, c.want) {
			t.Errorf("%s: no %q in %q", c.name, c.want, got)
		}
	}
}

// The texts are those of perf 6.1 and 7.2, and of Ubuntu's wrapper.
func TestExplain(t *testing.T) {
	const limited = "Error:\nAccess to performance monitoring and observability operations is limited.\nperf_event_paranoid setting is 2:"
	for _, c := range []struct {
		said     string
		o        Options
		paranoid int
		root     bool
		want     string
	}{
		{limited, Options{}, 4, false, "perf_event_paranoid is 4; use sudo, or: sudo sysctl kernel.perf_event_paranoid=2"},
		{limited, Options{All: true}, 2, false, "paranoid=0"},
		{limited, Options{OffCPU: true}, 2, false, "paranoid=1"},
		{limited, Options{PIDs: []int{1}}, 2, false, "process 1; run as its user"},
		{limited, Options{}, 2, true, "--cap-add PERFMON"},
		{"WARNING: perf not found for kernel 6.8.0-31", Options{}, 2, true, "linux-tools-"},
		{"Error:\nThe instructions event is not supported.", Options{Events: []string{"instructions"}}, 2, true, "no hardware counter"},
		{"  Error: unknown option `bogus'\n\n Usage: perf record\n -a", Options{}, 2, true, "it said:\n  Error: unknown option `bogus'$"},
	} {
		if got := explain(c.said, &c.o, c.paranoid, c.root).Error() + "$"; !strings.Contains(got, c.want) {
			t.Errorf("no %q in %q", c.want, got)
		}
	}
}

func TestSpoolKeepsOrder(t *testing.T) {
	data := make([]byte, 3*chunkSize+17)
	for i := range data {
		data[i] = byte(i % 251)
	}
	rapid.Check(t, func(t *rapid.T) {
		s := newSpool(iotest.HalfReader(bytes.NewReader(data)))
		defer s.close()
		var got []byte
		for _, size := range rapid.SliceOfN(rapid.IntRange(-chunkSize/4, chunkSize), 0, 6).Draw(t, "reads") {
			if size <= 0 {
				s.readAhead()
				continue
			}
			p := make([]byte, size)
			n, _ := s.Read(p)
			got = append(got, p[:n]...)
		}
		rest, err := io.ReadAll(s)
		if err != nil || !bytes.Equal(slices.Concat(got, rest), data) || !s.isDrained() {
			t.Fatalf("got %d bytes, %v", len(got)+len(rest), err)
		}
	})
}

func TestSpoolReadsForAnAbsentReaderUpToItsLimit(t *testing.T) {
	r, w := io.Pipe()
	s := newSpool(r)
	defer s.close()
	if _, err := w.Write(make([]byte, maxBacklog*chunkSize)); err != nil { // returns once all is taken
		t.Fatal(err)
	}
	time.AfterFunc(10*stall, func() { _ = r.Close() })
	if n, _ := w.Write([]byte{0}); n > 0 {
		t.Error("the spool read past its limit")
	}
	for !s.hasFilled() {
		time.Sleep(stall)
	}
}
