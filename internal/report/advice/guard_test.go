package advice_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Each table has words of a text in this package.
var (
	// followedIn names the test that follows a remedy, where that is one of another package's or does without follow.
	followedIn = map[string]string{
		"run node with":         "TestRuntimeSwitches",
		"run php with":          "TestRuntimeSwitches",
		"run erl with":          "TestRuntimeSwitches",
		"DOTNET_PerfMapEnabled": "TestDotNet",
		"PYTHONPERFSUPPORT":     "TestPython",
	}

	// notFollowed says why no test can follow a remedy.
	notFollowed = map[string]string{
		"record with -e cycles, without :p":         "needs AMD's IBS",
		"perf's --off-cpu keeps 32 frames":          "needs a perf with BPF skeletons",
		"record with --off-cpu-thresh 0":            "needs a perf with BPF skeletons",
		"as it was before perf inject":              "needs perf 7",
		"record with a smaller -m":                  "needs gigabytes of records out of order",
		"only x86, ARM and 64-bit RISC-V":           "needs another CPU, and a perf that unwinds it",
		"the map lacks code that was freed":         "the JVM frees code when it sees fit",
		"the jitdump was not yet whole":             "a race between the runtime and a live conversion",
		"a few are normal inside sigreturn":         "it only explains",
		"a few are normal during exec":              "it only explains",
		"the stack is probably corrupt":             "it only explains",
		"have the library that generates this code": "needs a Python library with a JIT of its own",
		"use Python 3.12":                           "nothing provokes it; TestPython shows that it works",
		"run julia with":                            "CI has no Julia",
		"build LuaJIT with":                         "needs a LuaJIT built from source",
		"run ruby with":                             "needs a Ruby with YJIT",
		"native code that Erlang calls":             "it only explains",
		"a few of the JVM's stubs":                  "it only explains",
		"its map tells which this is":               "it only explains; the flag and the map are followed by themselves",
	}

	// notRemedies are parts of what a problem is.
	notRemedies = []string{"incomplete: ", "not used: ", "the recording has no samples", ", for at least "}
)

func inspect(t *testing.T, pattern string, tests bool, visit func(ast.Node) bool) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") != tests {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, visit)
	}
}

// stringOf returns the value of a string literal, or of a sum of them, or "".
func stringOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BasicLit:
		value, _ := strconv.Unquote(node.Value)
		return value
	case *ast.BinaryExpr:
		if left, right := stringOf(node.X), stringOf(node.Y); left != "" && right != "" {
			return left + right
		}
	}
	return ""
}

// argument returns an argument if node calls the function.
func argument(node ast.Node, function string, index int) ast.Node {
	if call, ok := node.(*ast.CallExpr); ok && len(call.Args) > index {
		if name, ok := call.Fun.(*ast.Ident); ok && name.Name == function {
			return call.Args[index]
		}
	}
	return nil
}

// remedyTexts returns the package's texts of three words or more, but for those that say what a problem is.
func remedyTexts(t *testing.T) []string {
	t.Helper()
	texts, formats := map[string]bool{}, map[ast.Node]bool{}
	inspect(t, "*.go", false, func(node ast.Node) bool {
		formats[argument(node, "problem", 2)] = true
		formats[argument(node, "add", 1)] = true
		text := stringOf(node)
		if len(strings.Fields(text)) >= 3 && !formats[node] && !slices.Contains(notRemedies, text) {
			texts[text] = true
		}
		return text == ""
	})
	return slices.Sorted(maps.Keys(texts))
}

// A new remedy fails this test until one calls follow with words that only that remedy has.
func TestEveryRemedyIsFollowed(t *testing.T) {
	claims := slices.Concat(slices.Collect(maps.Keys(followedIn)), slices.Collect(maps.Keys(notFollowed)))
	inspect(t, "*.go", true, func(node ast.Node) bool {
		if words := stringOf(argument(node, "follow", 1)); words != "" {
			claims = append(claims, words)
		}
		return true
	})
	texts, claimed := remedyTexts(t), map[string]bool{}
	for _, words := range claims {
		matches := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.Contains(text, words) })
		if slices.Contains(matches, words) {
			matches = []string{words}
		}
		if len(matches) != 1 {
			t.Errorf("%q must be words of one remedy, and is of %q", words, matches)
			continue
		}
		claimed[matches[0]] = true
	}
	for _, text := range texts {
		if !claimed[text] {
			t.Errorf("no test follows the remedy %q", text)
		}
	}

	tests := map[string]bool{}
	for _, pattern := range []string{"*.go", "../../../profile/*.go", "../../*/*/*.go"} {
		inspect(t, pattern, true, func(node ast.Node) bool {
			if f, ok := node.(*ast.FuncDecl); ok {
				tests[f.Name.Name] = true
			}
			return true
		})
	}
	for words, name := range followedIn {
		if !tests[name] {
			t.Errorf("there is no %s to follow %q", name, words)
		}
	}
}
