package demangle

import (
	"strconv"
	"strings"
)

// fromOCaml turns "camlList__map_87", or "camlList.map_87" from OCaml 5.1 on, into "List.map_87".
// The number stays, since it alone tells a module's anonymous functions apart.
func fromOCaml(symbol string) (string, bool) {
	rest, ok := strings.CutPrefix(symbol, "caml")
	if !ok || rest == "" || rest[0] < 'A' || rest[0] > 'Z' || !strings.Contains(rest, "__") && !strings.Contains(rest, ".") {
		return "", false
	}
	var name strings.Builder
	for rest != "" {
		switch escaped, ok := ocamlEscape(rest); {
		case ok:
			name.WriteByte(escaped)
			rest = rest[3:]
		case strings.HasPrefix(rest, "__"):
			name.WriteByte('.')
			rest = rest[2:]
		default:
			name.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	return name.String(), true
}

// ocamlEscape reads the "$3e" that stands for a character of an operator.
func ocamlEscape(text string) (byte, bool) {
	if len(text) < 3 || text[0] != '$' {
		return 0, false
	}
	c, err := strconv.ParseUint(text[1:3], 16, 8)
	return byte(c), err == nil && c > ' ' && c <= '~'
}
