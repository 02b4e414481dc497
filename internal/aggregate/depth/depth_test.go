package depth_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/depth"
)

func TestEnough(t *testing.T) {
	const base = 0x100000
	var d depth.Depths
	for range 200 {
		d.Add(3, frame.CopyFull, base-20<<10, 8192)
	}
	d.Add(3, frame.CopyFull, base-500<<10, 8192)
	if got := d.Enough(); got != 0 {
		t.Errorf("with no complete stack: %d", got)
	}
	d.Add(3, frame.Root, base-1024, 8192)
	d.Add(3, frame.Root, base-8192, 8192)
	if got := d.Enough(); got != 20<<10 {
		t.Errorf("got %d, want 20 KiB", got)
	}
}
