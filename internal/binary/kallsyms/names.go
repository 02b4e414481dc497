package kallsyms

import "strings"

// How sure a name is to be a function's. Among aliases, the highest wins.
const (
	sectionEdge  = iota + 1 // __sched_text_start
	possibleEdge            // __turn_mmu_on_end is a label, but kernel_fpu_end a function
	function
)

func rank(name string) int {
	name = strings.TrimPrefix(name, "__pi_") // an alias for position-independent code
	switch name {
	case "_text", "_stext", "_etext", "_sinittext", "_einittext", "__init_begin", "__init_end":
		return sectionEdge
	}
	for _, edge := range []string{"_start", "_begin", "_end", "_stop"} {
		stem, atEnd := strings.CutSuffix(name, edge)
		switch {
		case atEnd && strings.HasPrefix(stem, "__") && strings.HasSuffix(stem, "text"):
			return sectionEdge
		case atEnd || strings.HasPrefix(name, "_"+edge+"_"):
			return possibleEdge
		}
	}
	return function
}

// trimPadding names the bytes that x86 kernels put before a function, for call
// thunks or a type hash, after that function.
func trimPadding(name string) string {
	for _, prefix := range []string{"__pfx_", "__cfi_"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok && rest != "" {
			return rest
		}
	}
	return name
}
