// Package page lays out reports for a terminal of 100 columns, and writes them as JSON.
package page

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/perfunwind/perfunwind/internal/base/text"
)

const width = 100

// A Page is a report being written. Whatever is put on it stays text.
type Page struct{ bytes.Buffer }

// Line adds one line.
func (p *Page) Line(format string, args ...any) {
	p.WriteString(strings.TrimRight(text.Plain(fmt.Sprintf(format, args...)), " ") + "\n")
}

// Heading starts a section.
func (p *Page) Heading(format string, args ...any) {
	if p.Len() > 0 {
		p.Line("")
	}
	p.Line(format, args...)
}

// Wrapped adds a paragraph, indented.
func (p *Page) Wrapped(indent int, paragraph string) { p.Labelled("", indent, paragraph) }

// Labelled adds a paragraph with a label in the indent of its first line.
func (p *Page) Labelled(label string, indent int, paragraph string) {
	line := ""
	flush := func() {
		p.Line("%-*s%s", indent, label, line)
		label, line = "", ""
	}
	for word := range strings.FieldsSeq(paragraph) {
		if line != "" && indent+utf8.RuneCountInString(line+word) >= width {
			flush()
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	if line != "" {
		flush()
	}
}

// Fit shortens a name from the middle, since both its ends tell something.
func Fit(name string, columns int) string {
	runes := []rune(name)
	if len(runes) <= columns {
		return name
	}
	head := (columns - 3) / 3
	return string(runes[:head]) + "..." + string(runes[len(runes)-(columns-3-head):])
}

// WriteJSON writes a report as indented JSON. It escapes all that a terminal would act on, which JSON itself does not.
func WriteJSON(w io.Writer, report any) error {
	encoded, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	var out bytes.Buffer
	for _, r := range string(encoded) + "\n" {
		if s := string(r); r < 0x7f || text.Plain(s) == s {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	_, err = out.WriteTo(w)
	return err
}
