package insn

// An ISA is how one architecture's instructions are read.
type ISA struct{}
