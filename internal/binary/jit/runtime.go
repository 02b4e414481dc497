package jit

import (
	"bytes"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
)

// A Runtime is a program that generates code.
type Runtime uint8

// The runtimes that are known by their files.
const (
	UnknownRuntime Runtime = iota
	DotNet
	Erlang
	Julia
	LuaJIT
	Node
	PHP
	Python
	Ruby
)

var runtimeNames = map[string]Runtime{
	"coreclr": DotNet, "beam": Erlang, "julia": Julia, "luajit": LuaJIT, "node": Node, "nodejs": Node,
	"php": PHP, "python": Python, "ruby": Ruby,
}

// RuntimeOf recognises the base name of a runtime's program or library, such as "php-fpm8.2" or "libruby.so.3.1".
func RuntimeOf(file string) Runtime {
	name := strings.TrimPrefix(file, "lib")
	if end := strings.IndexAny(name, "-.0123456789"); end >= 0 {
		name = name[:end]
	}
	return runtimeNames[name]
}

// What the names of a runtime's code show of its frames.

const (
	pythonPrefix = "py::"
	erlangExit   = "erts_beamasm:normal_exit/0"
)

// IsPython reports whether a name is that of a trampoline by which CPython calls its evaluator for one function.
func IsPython(raw string) bool { return strings.HasPrefix(raw, pythonPrefix) }

// Trampoline returns the instructions of a trampoline of CPython's, or nil. All are copies of one, which its
// size tells. A map has no instructions, and CPython 3.15 overwrites those in its jitdump with a salt.
func Trampoline(arch frame.Arch, size uint64) []byte {
	if arch != frame.AMD64 {
		return nil // the others always build a frame record
	}
	for _, code := range []string{
		"\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3",                 // to 3.13.0: sub $8,%rsp; call *%rcx; add $8,%rsp; ret
		"\xf3\x0f\x1e\xfa\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3", // the same after endbr64
		"\x55\x48\x89\xe5\xff\xd1\x5d\xc3",                             // push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret
		"\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\xff\xd1\x5d\xc3",
	} {
		if uint64(len(code)) == size {
			return []byte(code)
		}
	}
	return nil
}

// IsPHP reports whether a name is that of PHP's code. That is jumped into, runs in the
// interpreter's frame, and lies in memory that all forked workers share.
func IsPHP(raw string) bool {
	return strings.HasPrefix(raw, "JIT$") || strings.HasPrefix(raw, "TRACE-")
}

// EndsErlangProcess reports whether a name is that of the code to which an Erlang process's first function returns.
func EndsErlangProcess(raw string) bool {
	return strings.HasPrefix(strings.TrimPrefix(raw, "$"), erlangExit)
}

// tellsFrame reports whether the name alone says how to unwind its code. It is asked of every line of a map.
func tellsFrame(name []byte) bool {
	if c := name[0]; c != 'p' && c != 'e' && c != '$' {
		return false
	}
	start := string(name[:min(len(name), len(erlangExit)+1)])
	return IsPython(start) || EndsErlangProcess(start)
}

// cutDotNetTier splits "int32 [App] A::F(int32)[OptimizedTier1]". The tier is "" for any other kind of name.
func cutDotNetTier(raw string) (name, tier string) {
	if !strings.HasSuffix(raw, "]") || !strings.Contains(raw, "::") {
		return raw, ""
	}
	end := strings.LastIndex(raw, ")[")
	if end < 0 {
		return raw, ""
	}
	return raw[:end+1], raw[end+2 : len(raw)-1]
}

// IsReplacement reports whether a name is that of .NET's code that took over a running method, above that method's frame.
func IsReplacement(raw string) bool {
	_, tier := cutDotNetTier(raw)
	return strings.HasSuffix(tier, "OSR")
}

// IsOptimizedDotNet reports whether a name is that of a .NET method which may have no frame record.
func IsOptimizedDotNet(raw string) bool {
	_, tier := cutDotNetTier(raw)
	return strings.Contains(tier, "Optimized") || tier == "PreJIT"
}

// IsDotNet reports whether .NET wrote a jitdump or, if that is nil, a map. Its first entries are stubs, as "stub Kind<Name>".
func IsDotNet(dump *Dump, names func() *Map) bool {
	var first []byte
	if dump != nil && len(dump.codes) > 0 {
		first = dump.codes[0].name
	} else if m := names(); len(m.nameAt) > 0 {
		first = m.name(0)
	}
	_, tier := cutDotNetTier(string(first))
	return tier != "" || bytes.HasPrefix(first, []byte("stub")) && bytes.Contains(first, []byte("<"))
}
