package profile

import (
	"io"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/output/flame"
)

// WriteHTML writes a flame graph and a table of functions, as one HTML file that works offline.
// It has a timeline if Options.Timeline was set.
func (r *Result) WriteHTML(w io.Writer) error {
	return work.Catch(func() error { return flame.Write(w, r.profile) })
}
