package page

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/perfunwind/perfunwind/internal/base/text"
)

// Amount formats a weight in a pprof unit, in at most 8 columns.
func Amount(n int64, unit string) string {
	step := 1000.0
	suffixes := []string{"", "k", "M", "G", "T", "P", "E"}
	switch {
	case n == 0 || unit == "count" && max(n, -n) < 1e6:
		return strconv.FormatInt(n, 10)
	case unit == "nanoseconds":
		suffixes = []string{"ns", "us", "ms", "s"}
	case unit == "bytes":
		step = 1024
		suffixes = []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	}
	value := float64(n)
	i := 0
	for ; math.Abs(value) >= 999.5 && i < len(suffixes)-1; i++ {
		value /= step
	}
	decimals := 0
	switch size := math.Abs(value); {
	case i > 0 && size < 9.995:
		decimals = 2
	case i > 0 && size < 99.95:
		decimals = 1
	}
	return fmt.Sprintf("%.*f%s", decimals, value, suffixes[i])
}

// Share is text.Percent for numbers that may be negative, as in a difference.
func Share(part, whole int64) string {
	if part < 0 {
		return "-" + Share(-part, whole)
	}
	return text.Percent(part, whole)
}

// Room returns how many of a terminal's columns are left for a name. A terminal of 0 has no limit.
func Room(columns, used int) int {
	const least = 16
	if columns <= 0 {
		return math.MaxInt32
	}
	return max(columns-used, least)
}

// Note adds a paragraph, wrapped to a terminal's columns.
func (p *Page) Note(columns int, paragraph string) {
	line := ""
	for word := range strings.FieldsSeq(paragraph) {
		if line != "" && Width(line+word) >= Room(columns, 0) {
			p.Line("%s", line)
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	p.Line("%s", line)
}

// Width returns the columns that a text takes.
func Width(s string) int { return utf8.RuneCountInString(s) }

// FitName shortens a function's name by what tells the least: template arguments
// and parameters, the innermost first; then the outer namespaces or folders; and only then letters.
func FitName(name string, columns int) string {
	const deepest = 4
	short := name
	for depth := deepest; depth > 0 && Width(short) > columns; depth-- {
		short = elide(name, depth)
	}
	for rest := short; Width(short) > columns; {
		scope := outerScope(rest)
		if scope == 0 {
			break
		}
		rest = rest[scope:]
		short = "..." + rest
	}
	return Fit(short, max(columns, 4))
}

// elide replaces with "..." what is inside so many brackets. Those that start a name
// hold its type, as in Rust's "<T as Trait>::f" and Go's "(*T).f", and do not count.
func elide(name string, depth int) string {
	var (
		out    strings.Builder
		counts []bool // for each open bracket
		level  int
		start  int // of what has not been written
	)
	for i := range len(name) {
		switch bracket(name, i) {
		case 1:
			counted := i > 0 && (!strings.Contains(".:<( ", name[i-1:i]) || endsInOperator(name[:i]))
			counts = append(counts, counted)
			if counted {
				level++
				if level == depth {
					out.WriteString(name[start : i+1])
					start = i + 1
				}
			}
		case -1:
			if len(counts) == 0 {
				continue
			}
			if counts[len(counts)-1] {
				if level == depth && i-start > len("...") {
					out.WriteString("...")
					start = i
				}
				level--
			}
			counts = counts[:len(counts)-1]
		}
	}
	return out.String() + name[start:]
}

// bracket returns 1 if a bracket opens at i, -1 if one closes, and else 0.
func bracket(name string, i int) int {
	switch c := name[i]; {
	case c == '(' || c == '[':
		return 1
	case c == ')' || c == ']':
		return -1
	case c != '<' && c != '>' || strings.HasSuffix(name[:i], "-") || endsInOperator(name[:i]):
		return 0
	case c == '<':
		return 1
	}
	return -1
}

func endsInOperator(s string) bool {
	const longest = len("operator<<=")
	return strings.HasSuffix(strings.TrimRight(s[max(len(s)-longest, 0):], "<=>"), "operator")
}

// outerScope returns the length of a name's first namespace or folder, with its separator, or 0 if it has none.
func outerScope(name string) int {
	level := 0
	for i := range len(name) {
		level += bracket(name, i)
		switch {
		case level > 0:
		case strings.HasPrefix(name[i:], "::"):
			return i + 2
		case name[i] == '/' && !strings.HasSuffix(name[:i], "operator"):
			return i + 1
		}
	}
	return 0
}
