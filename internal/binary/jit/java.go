package jit

import "strings"

// IsJavaMethod reports whether a name is that of a method, and not of the JVM's interpreter or a stub.
// The JVM writes "int a.B.f(int)", and agents "La/B;f(I)I", "La/B;::f" or "a.B::f".
func IsJavaMethod(raw string) bool {
	if class, _, ok := strings.Cut(raw, "::"); ok {
		return !strings.Contains(class, "Stub") || strings.ContainsAny(class, "./;")
	}
	method, _, ok := strings.Cut(raw, "(")
	return ok && strings.ContainsAny(method, ".;")
}

// IsJavaDispatch reports whether a name is that of the JVM's code that only jumps on to a method, and pushes nothing.
func IsJavaDispatch(raw string) bool {
	return raw == "vtable chunks" || raw == "vtable stub" || raw == "itable stub" || raw == "InlineCacheBuffer"
}

var javaPrimitives = map[byte]string{
	'B': "byte", 'C': "char", 'D': "double", 'F': "float", 'I': "int", 'J': "long", 'S': "short", 'V': "void", 'Z': "boolean",
}

// fromJVMTI turns the name that perf's JVMTI agent writes, "La/B;f(I[J)V", into the JVM's own: "void a.B.f(int, long[])".
func fromJVMTI(raw string) (string, bool) {
	if !strings.HasPrefix(raw, "L") {
		return "", false
	}
	class, rest := cutJavaType(raw)
	method, rest, _ := strings.Cut(rest, "(")
	list, returns, _ := strings.Cut(rest, ")")
	result, rest := cutJavaType(returns)
	if class == "" || method == "" || result == "" || rest != "" {
		return "", false
	}
	var parameters []string
	for list != "" {
		var parameter string
		parameter, list = cutJavaType(list)
		if parameter == "" {
			return "", false
		}
		parameters = append(parameters, parameter)
	}
	return result + " " + class + "." + method + "(" + strings.Join(parameters, ", ") + ")", true
}

// cutJavaType reads the type descriptor at the start of text. name is "" if there is none.
func cutJavaType(text string) (name, rest string) {
	element := strings.TrimLeft(text, "[")
	if element == "" {
		return "", ""
	}
	brackets := strings.Repeat("[]", len(text)-len(element))
	if primitive, ok := javaPrimitives[element[0]]; ok {
		return primitive + brackets, element[1:]
	}
	class, rest, ok := strings.Cut(element[1:], ";")
	if element[0] != 'L' || !ok || class == "" {
		return "", ""
	}
	return strings.ReplaceAll(class, "/", ".") + brackets, rest
}
