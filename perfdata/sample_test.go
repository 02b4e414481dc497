package perfdata

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
)

var pack, counted = fakeperf.Pack, fakeperf.Counted

// only returns the one record of a recording of e.
func only(t *testing.T, e fakeperf.Event, kind uint32, misc uint16, fields ...any) *Record {
	t.Helper()
	r := fakeperf.New(e)
	r.Add(kind, misc, fields...)
	records := readAll(t, streamOf(t, r.Pipe()))
	if len(records) != 1 {
		t.Fatalf("%d records", len(records))
	}
	return &records[0]
}

func sampleOf(t *testing.T, e fakeperf.Event, fields ...any) *Sample {
	t.Helper()
	var s Sample
	if !only(t, e, 9, 0, fields...).Sample(&s) {
		t.Fatal("the sample is not whole")
	}
	return &s
}

func TestSampleFieldsInAnyCombination(t *testing.T) {
	var (
		want   Sample
		record Record
	)
	// In the order of linux/perf_event.h, with each field's bit.
	fields := []struct {
		bit    uint
		data   []byte
		expect func()
	}{
		{16, pack(1), func() {}},
		{0, pack(100), func() { want.IP = 100 }},
		{1, pack(int32(5), int32(6)), func() { record.PID, record.TID = 5, 6 }},
		{2, pack(102), func() { record.Time = 102 }},
		{3, pack(103), func() { want.Addr = 103 }},
		{6, pack(1), func() {}},
		{9, pack(109), func() {}},
		{7, pack(int32(3), int32(0)), func() { record.CPU = 3 }},
		{8, pack(108), func() { want.Period = 108 }},
		{4, pack(104), func() {}},
		{5, counted(51, 52), func() { want.Callchain = pack(51, 52) }},
		{10, pack(uint32(4), []byte("raw!")), func() { want.Raw = []byte("raw!") }},
		{11, pack(1, 99, 111, 112, 113, 99), func() { want.Branches = pack(111, 112, 113) }},
		{12, pack(2, 121, 122), func() {}},
		{13, pack(16, 131, 132, 8), func() { want.Stack = pack(131) }},
		{14, pack(114), func() { want.Weight = 114 }},
		{24, pack(124), func() { want.Weight = 124 }},
		{15, pack(115), func() { want.DataSrc = 115 }},
		{17, pack(117), func() { want.Transaction = 117 }},
		{18, pack(2|4, 181, 1, 2, 1, 1, 7, 7, 7), func() {}}, // with vector registers
		{19, pack(119), func() { want.PhysAddr = 119 }},
		{21, pack(121), func() { want.Cgroup = 121 }},
		{22, pack(122), func() { want.DataPageSize = 122 }},
		{23, pack(123), func() { want.CodePageSize = 123 }},
		{20, pack(8, 201), func() { want.Aux = pack(201) }},
	}
	random := rand.New(rand.NewPCG(7, 8))
	for i := range 300 {
		e := fakeperf.Event{Period: 77, SampleType: random.Uint64N(1 << 25), BranchType: 1<<17 | 1<<19, UserRegs: 0x180, IntrRegs: 1}
		if i < 25 {
			e.SampleType = 1 << i
		} else if e.SampleType&(1<<14) != 0 {
			e.SampleType &^= 1 << 24 // the kernel allows one kind of weight
		}
		want, record = Sample{Period: 77}, Record{Type: RecordSample, CPU: -1, PID: -1, TID: -1}
		var body []byte
		for _, f := range fields {
			if e.SampleType>>f.bit&1 != 0 {
				body = append(body, f.data...)
				f.expect()
			}
		}
		var got Sample
		r := only(t, e, 9, 0, body)
		record.Event, record.Body = r.Event, body
		whole := r.Sample(&got)
		diff := cmp.Diff([]any{want, record}, []any{got, *r},
			cmpopts.IgnoreUnexported(Sample{}, Record{}, Event{}), cmpopts.EquateEmpty())
		if !whole || diff != "" {
			t.Fatalf("sample_type %#x: whole: %v (-want +got):\n%s", e.SampleType, whole, diff)
		}
		for n := range body {
			if r.Body = body[:n]; r.Sample(&got) {
				t.Fatalf("sample_type %#x: %d of %d bytes pass for a whole sample", e.SampleType, n, len(body))
			}
		}
	}
}

func TestStackCopies(t *testing.T) {
	e := fakeperf.Event{SampleType: fakeperf.RegsUser | fakeperf.StackUser | 1<<14, UserRegs: 1}
	if s := sampleOf(t, e, 0, 0, 9); s.Stack != nil || s.StackFull || s.Weight != 9 {
		t.Errorf("a kernel thread's sample: %+v", s)
	}
	if s := sampleOf(t, e, 2, 0, 8, 1, 8, 9); len(s.Stack) != 8 || !s.StackFull {
		t.Errorf("a full copy: %+v", s)
	}
	if only(t, e, 9, 0, 2, 0, 8, 1, 9, 9).Sample(new(Sample)) {
		t.Error("more bytes are valid than were copied")
	}
}

func TestCountersInEveryFormat(t *testing.T) {
	const enabled, running, id, group, lost = 1, 2, 4, 8, 16
	for format := range uint64(32) {
		when := func(bit uint64, v int) []byte { return bytes.Repeat(pack(v), int(format&bit/bit)) }
		times := pack(when(enabled, 98), when(running, 99))
		body, want := pack(10, times, when(id, 1), when(lost, 97)), map[uint64]uint64{1: 10}
		if format&group != 0 {
			body, want[2] = pack(2, times, 10, when(id, 1), when(lost, 97), 20, when(id, 2), when(lost, 97)), 20
		}
		if format&id == 0 {
			clear(want)
		}
		s := sampleOf(t, fakeperf.Event{SampleType: fakeperf.Read | fakeperf.Callchain, ReadFormat: format}, body, counted(5))
		if got := maps.Collect(s.Counters()); !maps.Equal(got, want) || !bytes.Equal(s.Callchain, pack(5)) {
			t.Errorf("read_format %#x: counters %v, then the chain %x", format, got, s.Callchain)
		}
	}
}

func TestChains(t *testing.T) {
	const kernel, user = fakeperf.InKernel, fakeperf.InUser
	for _, c := range []struct {
		mode  Mode
		chain []byte
		want  Chains
	}{
		{Kernel, pack(kernel, 1, -4096, user, 3), Chains{Kernel: pack(1, -4096), User: pack(3)}},
		{Kernel, pack(1, user), Chains{Kernel: pack(1)}},
		{User, pack(1, 2), Chains{User: pack(1, 2)}},
		{User, pack(user, 1, kernel, 2), Chains{User: pack(1, kernel, 2)}},
		{GuestKernel, pack(-2048, fakeperf.InGuestKernel, 1, user, 2), Chains{User: pack(2)}},
		{Kernel, pack(kernel, 1, fakeperf.Deferred, 9), Chains{Kernel: pack(1), Deferred: true, Cookie: 9}},
		{Kernel, pack(kernel, 1, fakeperf.Deferred), Chains{Kernel: pack(1)}},
	} {
		s := Sample{Callchain: c.chain}
		if diff := cmp.Diff(c.want, s.Chains(c.mode), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%x (-want +got):\n%s", c.chain, diff)
		}
	}
}

func TestUserRegs(t *testing.T) {
	x86 := map[string]uint64{"ax": 0, "bx": 1, "cx": 2, "dx": 3, "si": 4, "di": 5, "bp": 6, "sp": 7, "ip": 8}
	amd64, i386 := map[string]uint64{"r8": 12, "r15": 19}, map[string]uint64{}
	for name, slot := range x86 {
		amd64["r"+name], i386["e"+name] = slot, slot
	}
	for _, c := range []struct {
		kernel, task frame.Arch
		abi          int
		mask         uint64
		slots        map[string]uint64
	}{
		{frame.AMD64, frame.AMD64, 2, 0xff0fff, amd64},
		{frame.AMD64, frame.I386, 1, 0xff0fff, i386},
		{frame.I386, frame.I386, 1, 0xffff, i386},
		{frame.ARM64, frame.ARM64, 2, 1<<33 - 1 | 1<<46, map[string]uint64{"x0": 0, "x29": 29, "x30": 30, "sp": 31, "pc": 32}},
		{frame.ARM64, frame.ARM64, 2, 1 << 30, map[string]uint64{"x30": 0}},
		{frame.ARM64, frame.ARM, 1, 1<<33 - 1, map[string]uint64{"r7": 7, "r11": 11, "lr": 30, "sp": 31, "pc": 32}},
		{frame.ARM, frame.ARM, 1, 0xffff, map[string]uint64{"r7": 7, "r11": 11, "sp": 13, "lr": 14, "pc": 15}},
	} {
		const high = 1 << 40 // which a 32-bit task must not see
		body := pack(c.abi)
		for slot := range 64 {
			body = append(body, pack(uint64(high)+uint64(slot))...)
		}
		var regs frame.Regs
		sample := sampleOf(t, fakeperf.Event{SampleType: fakeperf.RegsUser, UserRegs: c.mask}, body)
		arch := sample.UserRegs(c.kernel, &regs)
		var core frame.Core
		if same, ok := sample.UserCore(c.kernel, &core); same != arch || core != regs.Core(arch.ABI()) || ok != (c.mask != 1<<30) {
			t.Errorf("%v under %v: the core registers are %+v (%v), want %+v", c.task, c.kernel, core, ok, regs.Core(arch.ABI()))
		}
		got := map[string]uint64{}
		for reg, name := range arch.ABI().RegNames {
			if v, ok := regs.Get(uint8(reg)); ok {
				got[name] = v
			}
		}
		for name, slot := range c.slots {
			if v, ok := got[name]; arch != c.task || !ok || v != c.task.ABI().Wrap(high+slot) {
				t.Errorf("%v under %v: got %v with %s = %#x, want slot %d", c.task, c.kernel, arch, name, v, slot)
			}
		}
	}

	var regs frame.Regs
	nmi := pack(2, 0, -1, make([]uint64, 14), -1, -1, -1, -1)
	sampleOf(t, fakeperf.Event{SampleType: fakeperf.RegsUser, UserRegs: 0xff0fff}, nmi).UserRegs(frame.AMD64, &regs)
	if want := uint64(0b1_0000_1111_1111_0111); regs.Known != want {
		t.Errorf("after an NMI in the kernel, %b are known, want %b", regs.Known, want)
	}
}

func TestMmap2(t *testing.T) {
	e, where := fakeperf.Event{}, pack(int32(5), int32(6), 0x1000, 0x2000, 0x3000)
	want := Mmap{PID: 5, Start: 0x1000, Length: 0x2000, Offset: 0x3000, Path: []byte("/bin/sh"), Inode: 7, Generation: 8, Major: 99}
	if got, ok := only(t, e, 10, 1<<13, where, 99, 7, 8, 0, "/bin/sh").Mmap(); !ok || !cmp.Equal(got, want) {
		t.Errorf("with an inode: %+v", got)
	}
	want.Major = 0
	want.Executable, want.BuildID, want.Inode, want.Generation = true, []byte("id"), 0, 0
	if got, ok := only(t, e, 10, 1<<14, where, uint32(2), []byte("id345678901234567890"), 0, "/bin/sh").Mmap(); !ok || !cmp.Equal(got, want) {
		t.Errorf("with a build id: %+v", got)
	}
}

func TestEventNames(t *testing.T) {
	for _, c := range []struct {
		kind                 uint32
		name, base, coreType string
	}{
		{0, "cycles:ppp", "cycles", ""},
		{0, "cycles/period=9/", "cycles", ""},
		{0, "cpu_atom/cycles/u", "cycles", "cpu_atom"},
		{0, "cpu_core/cycles:P/", "cycles", "cpu_core"},
		{8, "armv8_cortex_a53/cpu_cycles,period=9/", "cpu_cycles", "armv8_cortex_a53"},
		{4, "cpu/event=0x3c/", "cpu/event=0x3c/", "cpu"},
		{9, "intel_pt//", "intel_pt//", ""},
		{2, "sched:sched_switch", "sched:sched_switch", ""},
		{1, "software/page-faults/u", "page-faults", ""},
		{1, "software/config=0,period=9/", "cpu-clock", ""},
		{2, "tracepoint/config=7/", "tracepoint/config=7/", ""},
		{2, "probe:up", "probe:up", ""},
		{2, "probe:up:u", "probe:up", ""},
	} {
		if e := (Event{Type: c.kind, Name: c.name}); e.BaseName() != c.base || e.CoreType() != c.coreType {
			t.Errorf("%s is %q on %q, want %q on %q", c.name, e.BaseName(), e.CoreType(), c.base, c.coreType)
		}
	}
}
