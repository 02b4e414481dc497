package space_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A story is a recording whose samples each ask what lies at an address.
type story struct {
	*fakeperf.Recording
	want []string
}

const execFlag, dataFlag, syntheticFlag = 1 << 13, 1 << 13, 1 << 13

func task(pid, tid int, flags uint16) fakeperf.At {
	return fakeperf.At{PID: pid, TID: tid, Misc: fakeperf.User | flags}
}

func (s *story) expect(at fakeperf.At, addr int, want string) {
	s.Sample(at, addr, 1)
	s.want = append(s.want, want)
}

func (s *story) check(t *testing.T) {
	reader, err := perfdata.NewReader(bytes.NewReader(s.Pipe()))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	modules := module.NewSet(t.Context(), find.Search{SymFS: t.TempDir()})
	defer modules.Close()
	tracker := space.NewTracker(modules.Recording(reader, find.Origin{}), new(space.Threads), modules.Opaque("[kernel]"))
	var answers []func() string // given only at the end, since a snapshot must not change
	for r := reader.Next(); r != nil; r = reader.Next() {
		var sample perfdata.Sample
		if tracker.Apply(r); r.Type != perfdata.RecordSample || !r.Sample(&sample) {
			continue
		}
		thread, user := tracker.Thread(r.PID, r.TID)
		kernel, inKernel := tracker.Kernel(), r.Mode() == perfdata.Kernel
		answers = append(answers, func() string {
			switch m, k := user.Map.Find(sample.IP), kernel.Map.Find(sample.IP); {
			case inKernel && k == nil:
				return thread.Comm + " " + kernel.Fallback.Path
			case inKernel:
				return thread.Comm + " " + k.Module.Path
			case m == nil:
				return thread.Comm + " nothing"
			case m.Module == nil:
				return thread.Comm + " " + user.JIT.Path
			default:
				return fmt.Sprintf("%s %s+%#x", thread.Comm, m.Module.Path, sample.IP+m.Bias)
			}
		})
	}
	var got []string
	for answer := range slices.Values(answers) {
		got = append(got, answer())
	}
	if diff := cmp.Diff(s.want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTracker(t *testing.T) {
	shell, thread, child := task(10, 10, 0), task(10, 11, 0), task(20, 20, 0)
	for name, tell := range map[string]func(*story){
		"overlap": func(s *story) {
			s.Mmap(shell, 0x2000, 0x1000, 0, "/lib")
			s.expect(shell, 0x1fff, "sh /sh+0x5fff")
			s.expect(shell, 0x2000, "sh /lib+0x0")
			s.expect(shell, 0x3000, "sh /sh+0x7000")
			s.expect(shell, 0x4000, "sh nothing")
		},
		"data replaces a file's code but not a JIT's": func(s *story) {
			s.Mmap(shell, 0x8000, 0x1000, 0, "//anon")
			s.Mmap(task(10, 10, dataFlag), 0x8000, 0x1000, 0, "//anon")
			s.Mmap(task(10, 10, dataFlag), 0x1000, 0x1000, 0, "/data")
			s.expect(shell, 0x8000, "sh [jit]")
			s.expect(shell, 0x1000, "sh nothing")
			s.expect(shell, 0x2000, "sh /sh+0x6000")
		},
		"a fork copies": func(s *story) {
			s.Fork(shell, 20, 20)
			s.Mmap(shell, 0x1000, 0x1000, 0, "/parents")
			s.Mmap(child, 0x2000, 0x1000, 0, "/childs")
			s.expect(child, 0x1000, "sh /sh+0x5000")
			s.expect(shell, 0x2000, "sh /sh+0x6000")
		},
		"threads share, and outlive the first": func(s *story) {
			s.Fork(shell, 10, 11)
			s.Comm(thread, "worker")
			s.Mmap(thread, 0x8000, 0x1000, 0, "/lib")
			s.expect(shell, 0x8000, "sh /lib+0x0")
			s.Kernel(4, shell, int32(10), int32(1), int32(10), int32(1), 0)
			s.expect(thread, 0x1000, "worker /sh+0x5000")
		},
		"exec": func(s *story) {
			s.Fork(shell, 20, 20)
			s.expect(child, 0x1000, "sh /sh+0x5000")
			s.Comm(task(20, 20, execFlag), "ls")
			s.expect(child, 0x1000, "ls nothing")
			s.expect(shell, 0x1000, "sh /sh+0x5000")
		},
		"ids are reused": func(s *story) {
			s.Comm(child, "old")
			s.Mmap(child, 0x8000, 0x1000, 0, "/old")
			s.Fork(child, 20, 11)
			s.expect(task(20, 11, 0), 0x8000, "old /old+0x0")
			s.Fork(shell, 20, 20)
			s.Fork(shell, 10, 11)
			s.expect(child, 0x8000, "sh nothing")
			s.expect(thread, 0x1000, "sh /sh+0x5000")
		},
		"a process that was already running has only its own mappings": func(s *story) {
			s.Fork(task(10, 10, syntheticFlag), 20, 20)
			s.expect(child, 0x1000, "sh nothing")
		},
		"threads whose names were missed": func(s *story) {
			s.expect(thread, 0x1000, ":11 /sh+0x5000")
			s.Fork(thread, 20, 20)
			s.expect(child, 0x1000, ":20 /sh+0x5000")
			s.expect(task(0, 0, 0), 0x1000, "swapper nothing")
		},
		"a guest's mappings are not the host's": func(s *story) {
			s.Mmap(fakeperf.At{PID: 10, Misc: fakeperf.GuestUser}, 0x1000, 0x1000, 0, "/guest")
			s.expect(shell, 0x1000, "sh /sh+0x5000")
		},
		"kernel code comes and goes": func(s *story) {
			setup, inKernel := fakeperf.At{PID: -1, Misc: fakeperf.Kernel}, fakeperf.At{PID: 10, Misc: fakeperf.Kernel}
			s.Mmap(setup, 0x9000, 0x1000, 0, "[ext4]")
			s.Mmap(setup, 0, 1<<63, 0x8000, "[kernel.kallsyms]_text")
			s.expect(inKernel, 0x9000, "sh [ext4]")
			s.Kernel(17, setup, 0xa000, uint32(16), uint16(1), uint16(0), "bpf_prog")
			s.expect(inKernel, 0xa00f, "sh bpf_prog")
			s.Kernel(17, setup, 0xa000, uint32(16), uint16(1), uint16(1), "bpf_prog")
			s.expect(inKernel, 0xa00f, "sh [kernel.kallsyms]")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{Recording: fakeperf.New(fakeperf.Event{SampleType: fakeperf.Basic})}
			s.Comm(shell, "sh")
			s.Mmap(shell, 0x1000, 0x3000, 0x5000, "/sh")
			tell(s)
			s.check(t)
		})
	}
}
