package space

import "github.com/perfunwind/perfunwind/internal/binary/jit"

// runtime recognises a runtime by the files that are mapped. Python comes last, since it only hosts many a JIT.
func (m *Map) runtime() jit.Runtime {
	if m == nil {
		return jit.UnknownRuntime
	}
	found := jit.UnknownRuntime
	if m.Module != nil && m.Module.IsFile() {
		found = jit.RuntimeOf(m.Module.Name())
	}
	for _, side := range []*Map{m.left, m.right} {
		if other := side.runtime(); other != jit.UnknownRuntime && (found == jit.UnknownRuntime || found == jit.Python) {
			found = other
		}
	}
	return found
}

// isAnonymous reports whether an address is in code that has no file.
func (m *Map) isAnonymous(addr uint64) bool {
	mapping := m.Find(addr)
	return mapping != nil && mapping.Module == nil
}
