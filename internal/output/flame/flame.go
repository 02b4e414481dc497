// Package flame writes a profile as a page with a timeline, a flame graph and a table
// of functions, in one HTML file that works offline.
//
// Nothing of the profile is ever markup: all of it is in one block of base64,
// which the scripts in page/ unpack and show as text.
package flame

import (
	"bufio"
	"encoding/base64"
	"io"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// Write writes the page. It has a timeline if the profile does.
func Write(w io.Writer, p *model.Profile) error {
	before, after, _ := strings.Cut(page(), "{{data}}")
	out := bufio.NewWriterSize(w, 256<<10) // which keeps the first error for Flush
	_, _ = out.WriteString(before)
	encoded := base64.NewEncoder(base64.StdEncoding, out)
	if err := writeData(encoded, p); err != nil {
		return err
	}
	_ = encoded.Close()
	_, _ = out.WriteString(after)
	return out.Flush()
}
