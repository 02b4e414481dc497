package module

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/perfdata"
)

// IsJVM reports whether the module is a JVM's compiled code. The recording must have been read.
func (m *Module) IsJVM() bool { return m.jit != nil && m.jit.process.Java }

// Origin returns the recording and the process of a JVM's module.
func (m *Module) Origin() (*Recording, *find.Process) { return m.jit.rec, m.jit.process }

// KeepsFramePointer reports whether the module's JVM, one of so many in its recording, has -XX:+PreserveFramePointer.
func (m *Module) KeepsFramePointer(jvms int) (keeps, known bool) {
	return m.jit.rec.files.KeepsFramePointer(m.jit.process, jvms)
}

// ShowsJavaFrames reports whether the walk sees for itself where a compiled method built no frame record.
// That takes a copy of the stack, and knowledge of the interpreter's frames.
func (m *Module) ShowsJavaFrames() bool {
	return arch.Of(m.jit.rec.arch).JITFramesReadable && !slices.ContainsFunc(m.jit.rec.reader.Events, func(e *perfdata.Event) bool {
		return e.UserChains && !e.Has(perfdata.SampleStackUser)
	})
}
