package demangle

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// clangType is how clang names a lambda or unnamed type that no other file can see.
// Up to version 14 at least it counts them through the whole file.
var clangType = regexp.MustCompile(`[3-9]\$_[0-9]+`)

// identifier mangles one part of a name.
func identifier(name string) string { return strconv.Itoa(len(name)) + name }

// HasClangTypes reports whether a symbol may hold a name such as "$_7".
func HasClangTypes(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") && strings.Contains(symbol, "$_") && rustHash(symbol) < 0
}

// ClangClass returns the "$_7" of which a symbol is a member function, or "".
func ClangClass(symbol string) string {
	parts := strings.Split(Name(symbol, Short), "::")
	if len(parts) < 2 || !strings.HasPrefix(parts[len(parts)-2], "$_") {
		return ""
	}
	return parts[len(parts)-2]
}

// RenameClangTypes replaces each "$_7" in a symbol for which rename returns a name.
func RenameClangTypes(symbol string, rename func(string) string) string {
	return clangType.ReplaceAllStringFunc(symbol, func(match string) string {
		end := 1 + int(match[0]-'0') // digits after it are the length of the next identifier
		if end > len(match) {
			return match
		}
		name := rename(match[1:end])
		if name == "" {
			return match
		}
		return identifier(name) + match[end:]
	})
}

// A discriminator follows a function's second or later class of one name, or that class's member.
var (
	afterMember = regexp.MustCompile(`E(_[0-9]|__[0-9]{2,4}_)`)
	afterClass  = regexp.MustCompile(`\w(_[0-9]|__[0-9]{2,4}_)E`)
)

// memberNumber returns "#2" for a member of a function's second class of one name, and so on.
func memberNumber(symbol string) string {
	if !strings.HasPrefix(symbol, "_ZZ") || !strings.Contains(symbol, "E_") {
		return ""
	}
	return discriminators(symbol, afterMember)
}

// discriminators spells those that match a pattern. The library
// reads and drops them, so they are the text whose removal changes nothing.
func discriminators(symbol string, pattern *regexp.Regexp) (suffix string) {
	const most = 4 // each costs a demangling
	for _, at := range pattern.FindAllStringSubmatchIndex(symbol, most) {
		start, end := at[2], at[3]
		if demangle.Filter(symbol[:start]+symbol[end:], options[Full]...) == demangle.Filter(symbol, options[Full]...) {
			n, _ := strconv.Atoi(strings.Trim(symbol[start:end], "_"))
			suffix += "#" + strconv.Itoa(n+2)
		}
	}
	return suffix
}

// Instance is Name, but keeps apart the instances of a template for different lambdas, closures or local classes even in the short style.
func Instance(symbol string, style Style) string {
	if !IsMangled(symbol) {
		return SourceName(Name(symbol, style), style)
	}
	name := Name(symbol, style)
	if style != Short {
		return name
	}
	if rustHash(symbol) >= 0 {
		name, _, _ = strings.Cut(name, "::<") // see WithRustArguments
	}
	separator := " for "
	for _, lambda := range lambdas(symbol) {
		if !strings.Contains(name, lambda) && len(name)+len(lambda) < 1<<maxOutputBits {
			name += separator + lambda
			separator = ", "
		}
	}
	return name
}

// lambdas returns the short names of the lambdas and local classes that a symbol mentions.
func lambdas(symbol string) (found []string) {
	if len(symbol) > maxSymbol {
		return nil
	}
	if strings.HasPrefix(symbol, "_R") || rustHash(symbol) >= 0 {
		return rustClosures(symbol)
	}
	defer func() { _ = recover() }() // as in decode
	tree, err := demangle.ToAST(symbol, options[Short]...)
	if err != nil {
		return nil
	}
	seen := map[demangle.AST]bool{} // parts are shared, and can double at each step
	tree.Traverse(func(node demangle.AST) bool {
		if seen[node] {
			return false
		}
		seen[node] = true
		if !isLocalType(node) {
			return true
		}
		found = append(found, demangle.ASTToString(node, options[Short]...))
		return false
	})
	if len(found) > 0 {
		found[len(found)-1] += discriminators(symbol, afterClass)
	}
	return found
}

func isLocalType(node demangle.AST) bool {
	switch node := node.(type) {
	case *demangle.Closure, *demangle.UnnamedType:
		return true
	case *demangle.Name:
		return strings.HasPrefix(node.Name, "$_")
	case *demangle.Qualified:
		return node.LocalName || isLocalType(node.Name)
	}
	return false
}
