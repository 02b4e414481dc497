package module

import (
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// Former names, until their callers have moved.
type (
	Binary      = object.Binary
	Function    = object.Function
	Witness     = fit.Witness
	WitnessKind = fit.Kind
	Search      = find.Search
	Origin      = find.Origin
	Process     = find.Process
	Note        = find.Note
	Choices     = find.Choices
	Kind        uint8
)

const (
	File Kind = iota
	VDSO
	JIT
	Kernel
	KernelModule
	KernelCode
	Opaque
)

const (
	Sampled, Returned, Dropped    = fit.Sampled, fit.Returned, fit.Dropped
	Rejected, Unverified, Damaged = find.Rejected, find.Unverified, find.Damaged
	NoUser                        = find.NoUser
)

var Owner = find.Owner

func (k Kind) IsKernel() bool { return k == Kernel || k == KernelModule || k == KernelCode }

func (m *Module) JITAddress(offset uint64) uint64 { return m.Layout().Place(offset).Address }

func (m *Module) Kallsyms() string { return m.Sources(false).Found }

func (m *Module) KernelNames() func(uint64) (string, bool) {
	return func(addr uint64) (name string, ok bool) {
		if list := m.NameList(); list != nil {
			name, _, _ = list(addr)
		}
		return name, name != ""
	}
}
