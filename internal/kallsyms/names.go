package kallsyms

import "strings"

// isMarker reports whether a symbol looks like the edge of a section or of a
// group of functions, such as __sched_text_start.
func isMarker(name string) bool {
	name = strings.TrimPrefix(name, "__pi_") // an alias for position-independent code
	switch name {
	case "_text", "_stext", "_etext", "_sinittext", "_einittext", "__init_begin", "__init_end":
		return true
	}
	name, reserved := strings.CutPrefix(name, "__")
	if !reserved {
		return false
	}
	for _, edge := range []string{"start", "begin", "end", "stop"} {
		if strings.HasPrefix(name, edge+"_") || strings.HasSuffix(name, "text_"+edge) || strings.HasSuffix(name, "thunk_"+edge) {
			return true
		}
	}
	return false
}

// trimPadding names the bytes that x86 kernels put before a function, for call
// thunks or a type hash, after that function.
func trimPadding(name string) string {
	for _, prefix := range []string{"__pfx_", "__cfi_"} {
		if function, ok := strings.CutPrefix(name, prefix); ok && function != "" {
			return function
		}
	}
	return name
}
