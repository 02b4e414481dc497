package space_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
)

// mmap2 appends the record of an executable mapping with flags, and with neither an inode nor a build id.
func (s *story) mmap2(at fakeperf.At, start, length uint64, flags int32, path string) {
	s.Kernel(10, at, int32(at.PID), int32(at.TID), start, length, 0, 0, 0, 0, int32(5), flags, path)
}

func TestCodeThatIsNotInAPlainFile(t *testing.T) {
	const huge, shared, private = 2 << 20, 1, 2
	app, data := task(10, 10, 0), task(10, 10, dataFlag)
	for name, tell := range map[string]func(*story){
		"a program's code moves to a huge page that reaches past it": func(s *story) {
			s.Mmap(data, huge, huge, 0, "//anon")
			s.Mmap(app, huge, huge, 0, "//anon")
			s.expect(app, huge+0x1010, "app /app+0x1010")
			s.expect(app, huge+0x9000, "app [jit]")
		},
		"a part of a library moves to huge pages": func(s *story) {
			s.Mmap(app, 8*huge-0x1000, 3*huge, 0, "/lib")
			s.Mmap(app, 8*huge, 2*huge, 0, "/anon_hugepage (deleted)")
			s.expect(app, 8*huge, "app /lib+0x1000")
		},
		"a JIT takes the place of an unloaded library": func(s *story) {
			s.Mmap(app, 8*huge, 0x4000, 0, "/lib")
			s.Mmap(app, 8*huge+0x1000, 0x1000, 0, "//anon")
			s.expect(app, 8*huge+0x1000, "app [jit]")
			s.Mmap(app, 9*huge, 0x1000, 0, "/small")
			s.Mmap(app, 9*huge+0x1000, 0x1000, 0, "//anon")
			s.Mmap(app, 9*huge, 0x1000, 0, "//anon")
			s.expect(app, 9*huge, "app [jit]")
		},
		"code was moved before the recording": func(s *story) {
			s.Mmap(app, 8*huge-0x1000, 0x1000, 0, "/lib")
			s.Mmap(app, 8*huge, huge, 0, "//anon")
			s.Mmap(data, 9*huge, 0x1000, huge+0x1000, "/lib")
			s.expect(app, 8*huge, "app /lib+0x1000")
		},
		"a JIT's code lies between two loads of a file": func(s *story) {
			s.Mmap(app, 8*huge-0x1000, 0x1000, 0, "/lib")
			s.Mmap(app, 8*huge, huge, 0, "//anon")
			s.Mmap(app, 9*huge, 0x1000, 0, "/lib")
			s.expect(app, 8*huge, "app [jit]")
		},
		"only a JIT shares a memfd": func(s *story) {
			s.mmap2(app, 0x1000, 0x1000, shared, "/memfd:doublemapper (deleted)")
			s.mmap2(app, 0x2000, 0x1000, private, "/memfd:plugin (deleted)")
			s.expect(app, 0x1000, "app [jit]")
			s.expect(app, 0x2000, "app /memfd:plugin+0x0")
		},
		"perf inject -B": func(s *story) {
			const guestUser = 5
			s.mmap2(fakeperf.At{PID: 10, TID: 10, Misc: guestUser}, 0x1000, 0x1000, private, "/lib")
			s.mmap2(app, 0x2000, 0x1000, private, "/tmp/perf-vdso.so-JPHYP7")
			s.expect(app, 0x1000, "app /lib+0x0")
			s.expect(app, 0x2000, "app [vdso]+0x0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{Recording: fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})}
			s.Comm(app, "app")
			s.Mmap(app, huge+0x1000, 0x4000, 0x1000, "/app")
			tell(s)
			s.check(t)
		})
	}
}
