package demangle

import "strings"

// withoutVersion drops the @VERSION or @@VERSION of an ELF symbol.
func withoutVersion(symbol string) string {
	name, version, ok := strings.Cut(symbol, "@")
	if ok && name != "" && isWord(name, ".$") && isWord(strings.TrimPrefix(version, "@"), ".-") {
		return name
	}
	return symbol
}

// withoutSuffixes drops what compilers append to a name that is not mangled.
// Go's names are full of dots, so only "identifier.suffix.suffix" counts, and
// only if every suffix is known. Go's "pkg.cold" has that very form: see GoName.
func withoutSuffixes(symbol string) string {
	if name := GoName(symbol, Short); name != symbol {
		return name
	}
	name, suffixes, ok := strings.Cut(symbol, ".")
	if !ok || name == "" || !isWord(name, "$") {
		return symbol
	}
	wantNumber := false
	for suffix := range strings.SplitSeq(suffixes, ".") {
		switch {
		case isNumber(suffix):
			wantNumber = false
		case wantNumber:
			return symbol
		case isNumberedSuffix(suffix):
			wantNumber = true
		case suffix != "cold" && suffix != "localalias":
			return symbol
		}
	}
	if wantNumber {
		return symbol
	}
	return name
}

func isNumberedSuffix(word string) bool {
	switch word {
	case "isra", "constprop", "part", "lto_priv", "clone", // GCC
		"llvm", "__uniq", "__part", "specialized": // LLVM
		return true
	}
	return false
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, digits) == "" }

// isWord reports whether s has only letters, digits, underscores and the bytes in also.
func isWord(s, also string) bool {
	for i := range len(s) {
		c := s[i]
		if lower := c | 0x20; (lower < 'a' || lower > 'z') && (c < '0' || c > '9') && c != '_' && strings.IndexByte(also, c) < 0 {
			return false
		}
	}
	return true
}
