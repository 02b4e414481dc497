package jit

import "strings"

// IsJavaMethod reports whether a name is that of a method, and not of the JVM's interpreter or a stub.
// The JVM writes "int a.B.f(int)", and agents "La/B;::f" or "a.B::f".
func IsJavaMethod(raw string) bool {
	if class, _, ok := strings.Cut(raw, "::"); ok {
		return !strings.Contains(class, "Stub") || strings.ContainsAny(class, "./;")
	}
	method, _, ok := strings.Cut(raw, "(")
	return ok && strings.Contains(method, ".")
}

// IsJavaDispatch reports whether a name is that of the JVM's code that only jumps on to a method, and pushes nothing.
func IsJavaDispatch(raw string) bool {
	return raw == "vtable chunks" || raw == "vtable stub" || raw == "itable stub" || raw == "InlineCacheBuffer"
}
