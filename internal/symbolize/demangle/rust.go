package demangle

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Rust's legacy symbols have a hash where v0 ones have closure numbers and generic arguments.
// The functions here put in what debug information says. The result demangles as usual.

// rustClosure is "{{closure}}" as one part of a legacy symbol's path.
const rustClosure = "28_$u7b$$u7b$closure$u7d$$u7d$"

// rustHash returns where the hash of a legacy symbol starts, or -1 for any other symbol.
func rustHash(symbol string) int {
	symbol, _, _ = strings.Cut(symbol, ".llvm.")
	at := len(symbol) - len("17h0123456789abcdefE")
	if at < 0 || !strings.HasPrefix(symbol, "_ZN") || !strings.HasPrefix(symbol[at:], "17h") || !strings.HasSuffix(symbol, "E") {
		return -1
	}
	return at
}

// HasRustClosure reports whether the path of a symbol has a closure without a number.
func HasRustClosure(symbol string) bool { return strings.Contains(symbol, rustClosure) }

// IsRustClosure reports whether a source name is rustc's for a closure, such as "{async_block#2}<u8>".
func IsRustClosure(sourceName string) bool { return closureNumber(sourceName) != "" }

func closureNumber(sourceName string) string {
	kind, rest, _ := strings.Cut(sourceName, "#")
	switch kind {
	case "{closure", "{coroutine", "{async_fn", "{async_block", "{async_closure",
		"{gen_fn", "{gen_block", "{gen_closure", "{async_gen_fn", "{async_gen_block", "{async_gen_closure":
		number, _, _ := strings.Cut(rest, "}")
		return number
	}
	return ""
}

// NumberRustClosure gives the innermost closure that has no number the one in sourceName, if that is a closure's.
func NumberRustClosure(symbol, sourceName string) string {
	number := closureNumber(sourceName)
	if number == "" {
		return symbol
	}
	at := strings.LastIndex(symbol, rustClosure)
	if at < 0 {
		return symbol
	}
	return symbol[:at] + identifier("{closure#"+number+"}") + symbol[at+len(rustClosure):]
}

// WithRustArguments adds the generic arguments in a function's source name, such as "sum<u8>",
// to its legacy symbol. It returns any other symbol as it is.
func WithRustArguments(symbol, sourceName string) string {
	start, hash := strings.IndexByte(sourceName, '<'), rustHash(symbol)
	if start <= 0 || hash < 0 {
		return symbol
	}
	return symbol[:hash] + identifier(sourceName[start:]) + symbol[hash:]
}

var closureInArguments = regexp.MustCompile(`\{(?:closure|\w+_env)#\d+\}[<>,;)\] ]`)

// rustClosures returns the closures among a symbol's generic arguments, without their own arguments.
func rustClosures(symbol string) (found []string) {
	const most = 16
	name := Name(symbol, Templates)
	for _, at := range closureInArguments.FindAllStringIndex(name, most) {
		found = append(found, lastPath(name[:at[1]-1]))
	}
	return found
}

// lastPath returns the path at the end of text, less what is in angle brackets.
func lastPath(text string) string {
	var path []byte
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		switch c := text[i]; {
		case c == '>' && !strings.HasSuffix(text[:i], "-"):
			depth++
		case c == '<' && depth > 0:
			depth--
		case depth > 0:
		case c >= utf8.RuneSelf || isWord(text[i:i+1], ":{}#"):
			path = append(path, c)
		default:
			i = 0
		}
	}
	slices.Reverse(path)
	return strings.TrimPrefix(string(path), "::")
}

// HasImplArguments reports whether the generic arguments in a v0 symbol, if any, are written in
// its impl block, as in "impl From<u8> for T". They are if the function itself takes none.
func HasImplArguments(symbol, sourceName string) bool {
	return strings.HasPrefix(symbol, "_R") && sourceName != "" && !strings.Contains(sourceName, "<")
}
