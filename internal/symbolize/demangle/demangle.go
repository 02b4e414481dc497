// Package demangle turns symbols into readable names that survive a rebuild.
package demangle

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A Style says how much of a mangled name to show.
type Style int

const (
	Short Style = iota // no parameter or template lists, as pprof shows names
	Full
	None      // the symbol as it is
	Templates // template lists, but no parameter lists
)

const (
	maxSymbol     = 16 << 10 // bytes; a longer symbol stays mangled
	maxOutputBits = 14       // a name is cut at 1<<maxOutputBits bytes
)

var options = [...][]demangle.Option{
	Short:     {demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams, demangle.MaxLength(maxOutputBits)},
	Templates: {demangle.NoParams, demangle.NoEnclosingParams, demangle.MaxLength(maxOutputBits)},
	Full:      {demangle.NoClones, demangle.MaxLength(maxOutputBits)},
}

// The library leaves the brackets of the generic arguments that it omits.
var emptyRustLists = strings.NewReplacer("::<>", "", "<>", "")

// Name returns the readable name of a symbol: demangled if it is a C++, Rust, D or OCaml
// one, and without the hashes, versions and clone suffixes that vary by build.
func Name(symbol string, style Style) string {
	if style == None {
		return symbol
	}
	if target, ok := strings.CutSuffix(symbol, "@plt"); ok {
		return readable(target, style) + "@plt"
	}
	return readable(symbol, style)
}

func readable(symbol string, style Style) string {
	symbol = withoutVersion(symbol)
	if IsMangled(symbol) {
		if name, ok := decode(symbol, style); ok {
			return name
		}
	}
	if name, ok := fromOCaml(symbol); ok {
		return name
	}
	return withoutSuffixes(symbol)
}

// IsMangled reports whether a symbol looks like a C++, Rust or D one.
func IsMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R") || strings.HasPrefix(symbol, "___Z") || isD(symbol)
}

func decode(symbol string, style Style) (name string, ok bool) {
	if len(symbol) > maxSymbol {
		return "", false
	}
	if isD(symbol) {
		return fromD(symbol)
	}
	// The library turns only its own errors into results, and symbols are foreign input.
	defer func() { ok = recover() == nil && ok }()
	needed := symbol
	if style == Short {
		needed = withoutTemplateArguments(symbol)
	}
	name, err := demangle.ToString(needed, options[style]...)
	if style == Short && strings.HasPrefix(symbol, "_R") {
		name = emptyRustLists.Replace(name)
	}
	name = strings.ToValidUTF8(name, "")
	if err != nil || name == "" {
		return "", false
	}
	return name + memberNumber(symbol), true
}

// GoName is Name for a function that is known to be written in Go. Name leaves
// Go's names whole too, except for a function called cold in a package with a
// one-word path: nothing in "pkg.cold" tells it from the cold part of a C function.
func GoName(symbol string, style Style) string {
	if name, ok := strings.CutSuffix(symbol, ".abi0"); ok && style != None && strings.Contains(name, ".") {
		return name
	}
	return symbol
}
