// Package flame writes a profile as a flame graph, in one HTML file that works offline.
package flame

import (
	"io"

	"github.com/perfunwind/perfunwind/internal/fold"
	"github.com/perfunwind/perfunwind/internal/model"
)

// Write writes the page.
func Write(w io.Writer, p *model.Profile) error { return fold.Write(w, p) }
