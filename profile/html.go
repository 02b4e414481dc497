package profile

import (
	"io"

	"github.com/perfunwind/perfunwind/internal/flame"
)

// WriteHTML writes an interactive flame graph, as one HTML file that works offline.
func (r *Result) WriteHTML(w io.Writer) error { return flame.Write(w, r.profile) }
