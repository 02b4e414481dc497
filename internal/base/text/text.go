// Package text makes names and numbers fit to print.
package text

import (
	"fmt"
	"strings"
	"unicode"
)

// Plain replaces what a terminal or a line-based format would act on: control
// characters, line separators, changes of direction and invalid UTF-8.
func Plain(s string) string {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' { // nearly every name is printable ASCII throughout
			return strings.Map(plainRune, s)
		}
	}
	return s
}

func plainRune(r rune) rune {
	if unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
		return unicode.ReplacementChar
	}
	return r
}

// Percent formats a share so that only none reads 0% and only all reads 100%.
func Percent(part, whole int64) string {
	share := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case part == 0:
		return "0%"
	case part == whole:
		return "100%"
	case share < 0.05:
		return "<0.1%"
	case share >= 99.95 && part < whole:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", share)
}

// Count formats a number of things, such as "1 sample" or "2 samples".
func Count(n int64, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Some joins the first few items of a list and counts the rest.
func Some(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
