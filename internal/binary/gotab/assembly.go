package gotab

// IsAssembly reports whether the function was written in assembly. Tables from before Go 1.18 do not say.
func (f *Func) IsAssembly() bool {
	const flagAssembly = flagSPWrite << 1
	return f.record.flags&flagAssembly != 0
}
