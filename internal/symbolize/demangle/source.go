package demangle

import "strings"

// SourceName returns the readable form of a name that debug information gives
// in place of a symbol, such as "app::sum<int>". Short drops its template
// lists, so that it looks like a demangled name.
func SourceName(name string, style Style) string {
	if style != Short || !strings.Contains(name, "<") {
		return name
	}
	var short strings.Builder
	depth := 0
	for i := 0; i < len(name); i++ {
		if operator := angleOperator(name[:i], name[i:]); operator != "" {
			if depth == 0 {
				short.WriteString(operator)
			}
			i += len(operator) - 1
			continue
		}
		switch c := name[i]; {
		case c == '<':
			if depth == 0 && (i == 0 || name[i-1] == ':') {
				return name // not a template list: "<lambda>", or Rust's "<T as Trait>"
			}
			depth++
		case c == '>' && depth > 0:
			depth--
		case depth == 0:
			short.WriteByte(c)
		}
	}
	if depth != 0 {
		return name
	}
	return strings.TrimSuffix(short.String(), " ")
}

// angleOperator returns the operator at the start of rest if it has an angle that is no bracket.
func angleOperator(before, rest string) string {
	if strings.HasPrefix(rest, "->") {
		return "->"
	}
	if strings.HasSuffix(before, "operator") {
		for _, operator := range []string{"<=>", "<<", ">>", "<", ">"} {
			if strings.HasPrefix(rest, operator) {
				return operator
			}
		}
	}
	return ""
}
