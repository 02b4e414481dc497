package profile

import (
	"io"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/output/flame"
)

// WriteHTML writes an interactive flame graph, as one HTML file that works offline.
func (r *Result) WriteHTML(w io.Writer) error {
	return work.Catch(func() error { return flame.Write(w, r.profile) })
}
