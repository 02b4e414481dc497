// Package flame writes a profile as a flame graph, in one HTML file that works offline.
//
// Nothing of the profile is ever markup: all of it is in one block of base64,
// which the scripts in page/ unpack and show as text.
package flame

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string

	// The scripts are joined into one module.

	//go:embed page/data.js
	dataJS string
	//go:embed page/tree.js
	treeJS string
	//go:embed page/words.js
	wordsJS string
	//go:embed page/paint.js
	paintJS string
	//go:embed page/graph.js
	graphJS string
	//go:embed page/controls.js
	controlsJS string
)

// Write writes the page.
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

// page returns the page without its data.
func page() string {
	style, styleHash := inline(pageCSS)
	script, scriptHash := inline(dataJS + treeJS + wordsJS + paintJS + graphJS + controlsJS)
	return strings.NewReplacer(
		"{{style}}", style, "{{style hash}}", styleHash,
		"{{script}}", script, "{{script hash}}", scriptHash,
	).Replace(pageHTML)
}

// inline returns source as a browser will read it, and the hash by which the page's policy allows it.
func inline(source string) (text, hash string) {
	text = strings.ReplaceAll(source, "\r\n", "\n") // as a checkout on Windows may have
	sum := sha256.Sum256([]byte(text))
	return text, "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
