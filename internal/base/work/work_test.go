//go:build unix

package work_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/internal/base/work"
)

var sink atomic.Int64

// shrunk returns the view of a file that has lost its contents.
func shrunk(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	view, err := mmap.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(view.Close)
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	return view.Data
}

func TestShrunkFileIsAnError(t *testing.T) {
	data := shrunk(t)
	if err := work.Guard(func() { sink.Add(int64(data[1<<19])) }); !errors.Is(err, work.ErrShrank) {
		t.Errorf("Guard: %v", err)
	}
	if err := work.Each(3, 9, func(int) { sink.Add(int64(data[1<<19])) }); !errors.Is(err, work.ErrShrank) {
		t.Errorf("Each: %v", err)
	}
}

func followNil(p *int64) { sink.Add(*p) }

func TestBugPassesEveryGuard(t *testing.T) {
	data := shrunk(t)
	err := work.Catch(func() error {
		_ = work.Each(3, 9, func(i int) {
			if i != 5 {
				sink.Add(int64(data[1<<19]))
			}
			_ = work.Guard(func() { followNil(nil) })
		})
		return nil
	})
	if bug, ok := errors.AsType[*work.Bug](err); !ok || !strings.Contains(bug.Error(), "followNil") {
		t.Errorf("want a bug with the stack on which it began, got %v", err)
	}
}
