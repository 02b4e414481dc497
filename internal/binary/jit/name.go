package jit

import "strings"

// Name returns a name for compiled code that is the same in every tier.
//
// V8 writes a tag, a tier mark, the function and its position, and both tag and
// mark change as the function gets hot: "LazyCompile:~f a.js:1:2" and
// "JS:*f a.js:1:2" are both "f a.js:1:2".
// .NET appends its tier, and a JVMTI agent writes descriptors. Any other name is returned whole.
func Name(raw string) string {
	_, name, ok := cutV8Tier(raw)
	switch {
	case !ok:
		return otherName(raw)
	case name == "" || name[0] == ' ':
		return "(anonymous)" + name
	}
	// WebAssembly's tier comes last.
	return strings.TrimSuffix(strings.TrimSuffix(name, "-liftoff"), "-turbofan")
}

func otherName(raw string) string {
	if name, ok := fromJVMTI(raw); ok {
		return name
	}
	name, _ := cutDotNetTier(raw)
	return strings.TrimSuffix(name, "-CodeInfoPrologue") // Erlang's first bytes of a function
}

// cutV8Tier splits the name of a function that V8 compiled. The mark is 0 if it has none.
func cutV8Tier(raw string) (mark byte, name string, ok bool) {
	tag, name, ok := strings.Cut(raw, ":")
	if !ok || strings.HasPrefix(name, ":") { // as in C++'s Function::call
		return 0, "", false
	}
	switch tag {
	case "JS", "LazyCompile", "Function", "InterpretedFunction", "Script", "Eval":
	default:
		return 0, "", false
	}
	if name == "" || !strings.Contains("~^+*", name[:1]) {
		return 0, name, true
	}
	// A quote marks code specialized for one closure.
	return name[0], strings.TrimPrefix(name[1:], "'"), true
}

// IsV8 reports whether a name is that of a function that V8 compiled.
func IsV8(raw string) bool {
	_, _, ok := cutV8Tier(raw)
	return ok
}
