package symbolize

import (
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
)

// nthMark comes between a bare function's name and its number.
const nthMark = " #"

// tellApart adds to the key of f what debug information knows better than a symbol
// does. Host is the physical function, f itself or what it is inlined in.
func tellApart(key *functionKey, f, host *dwarfinfo.Frame, hostKey functionKey, style demangle.Style) {
	switch {
	case f.Nth > 0 && hostKey.spelling == symbol:
		key.spelling = bare
		key.shown = betterName(hostKey.name, host, demangle.Templates)
		if f.Nth > 1 {
			key.name += nthMark + strconv.Itoa(f.Nth)
		}
	case key.spelling != symbol:
	case style == demangle.Short && strings.HasPrefix(key.name, f.LinkageName) && demangle.HasImplArguments(key.name, f.Name):
		key.spelling = implSymbol
	default:
		if name := betterName(key.name, f, style); name != key.name {
			key.shown = name
		}
	}
}

// betterName returns what to make readable in place of the symbol of f.
func betterName(symbol string, f *dwarfinfo.Frame, style demangle.Style) string {
	if demangle.IsMangled(f.LinkageName) && !strings.HasPrefix(symbol, f.LinkageName) {
		return symbol // the linker merged two functions
	}
	switch {
	case f.Numbered == "": // rustc's line tables have the name alone
		symbol = demangle.NumberRustClosure(symbol, f.Name)
	case f.LinkageName != "" || style != demangle.Full: // or else only the symbol has the parameters
		symbol = f.Numbered
	}
	if style == demangle.Short {
		return symbol
	}
	return demangle.WithRustArguments(symbol, f.Name)
}
