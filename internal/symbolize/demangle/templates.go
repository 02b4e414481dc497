package demangle

import "strings"

// withoutTemplateArguments returns a C++ symbol that has the same short name, but no template arguments or parameters.
// The library would build and copy their trees only to leave them out, which is most of its time.
// A symbol with anything unusual in its name, such as a lambda or an expression, is returned as it is.
func withoutTemplateArguments(symbol string) string {
	rest, ok := strings.CutPrefix(symbol, "_Z")
	if !ok || !strings.Contains(rest, "I") {
		return symbol
	}
	nested := strings.HasPrefix(rest, "N")
	short := append(make([]byte, 0, 128), "_Z"...)
	dropped := false
	for rest != "" {
		if rest[0] == 'I' {
			rest, ok = afterArgument(rest)
			if !ok {
				return symbol
			}
			if !nested {
				return string(short)
			}
			dropped = true
			continue
		}
		if rest[0] == 'E' && nested && dropped {
			return string(append(short, 'E'))
		}
		n := namePartLen(rest)
		if n == 0 {
			break
		}
		part := rest[:n]
		short = append(short, part...)
		rest = rest[n:]
		if !nested && part != "St" && part != "L" && !strings.HasPrefix(rest, "I") {
			break // its parameters follow
		}
	}
	return symbol
}

// namePartLen returns the length of the first part of a function's name, or 0 if that is unusual.
func namePartLen(s string) int {
	switch {
	case isDigit(s[0]):
		return identifierLen(s)
	case strings.IndexByte("NKRVOLB", s[0]) >= 0: // qualifiers, internal linkage and ABI tags
		return 1
	case len(s) < 2, s[:2] == "cv", s[:2] == "li", s[0] == 'v': // operators that have operands
		return 0
	case isLower(s[0]), s[0] == 'S' && isLower(s[1]), (s[0] == 'C' || s[0] == 'D') && isDigit(s[1]):
		return 2 // an operator, a part of std, a constructor or a destructor
	}
	return 0
}

// afterArgument passes over a bracketed list, or over one word of a type. It fails for one that is unusual.
func afterArgument(s string) (rest string, ok bool) {
	if len(s) < 2 {
		return "", false
	}
	switch c := s[0]; {
	case isDigit(c):
		n := identifierLen(s)
		return s[n:], n > 0
	case c == 'I', c == 'J', c == 'N', c == 'F': // arguments, a pack, a nested name, a function type
		for rest, ok = s[1:], true; ok && !strings.HasPrefix(rest, "E"); {
			rest, ok = afterArgument(rest)
		}
		return strings.TrimPrefix(rest, "E"), ok
	case c == 'L': // a type and a number
		rest, ok = afterArgument(s[1:])
		number := strings.TrimPrefix(rest, "n")
		rest = strings.TrimLeft(number, digits)
		return strings.TrimPrefix(rest, "E"), ok && len(rest) < len(number) && strings.HasPrefix(rest, "E")
	case c == 'S' && isLower(s[1]), s[:2] == "Dn":
		return s[2:], true
	case c == 'S': // a reference to an earlier part
		_, rest, ok = strings.Cut(s, "_")
		return rest, ok
	case c == 'A': // an array
		return strings.CutPrefix(strings.TrimLeft(s[1:], digits), "_")
	}
	return s[1:], isLower(s[0]) || strings.IndexByte("PROKVMB", s[0]) >= 0
}

// identifierLen returns the length of a number and of as many bytes after it, or 0 if there are not so many.
func identifierLen(s string) int {
	n, i := 0, 0
	for ; i < len(s) && isDigit(s[i]) && n <= len(s); i++ {
		n = 10*n + int(s[i]-'0')
	}
	if n == 0 || i+n > len(s) {
		return 0
	}
	return i + n
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
