package module

import (
	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/binary/kallsyms"
)

// WantsWitnesses returns how many of each kind Verify can use: none if the module has no file or a proved one.
func (m *Module) WantsWitnesses() int {
	if m.file == nil || m.Binary() == nil {
		return 0
	}
	return m.file.WantsWitnesses()
}

// Verify is the last check of a module's file, after all samples are walked. It reports false if it
// has refused the file: Binary then returns nil, and what was unwound by the file must be dropped.
func (m *Module) Verify(witnesses []fit.Witness) bool {
	if m.file == nil || m.Binary() == nil {
		return true
	}
	passes := m.file.Verify(witnesses)
	m.refused.Store(!passes)
	return passes
}

// VerifyNames tests a list of names that no build id vouches for against the calls sampled within the module.
// It must be called before any module's code is named.
func (m *Module) VerifyNames(sampled func() []kallsyms.Call) {
	if m.kind == kernelProper {
		m.kernel.VerifyKallsyms(sampled, m.Binary() != nil)
	}
}

// Absorb takes over the notes of a module that has the same Binary, and that it will stand for.
func (m *Module) Absorb(other *Module) {
	for _, note := range other.notes.All() {
		m.Note(note.Trouble, note.Detail)
	}
}
