// Package testenv gives tests real tools, fresh recordings and the corpus.
//
// A test that lacks a tool or a permission is skipped. With CI=true it fails
// instead, so that a broken machine cannot pass for a green one.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Unavailable ends a test that this machine cannot run.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Need ends the test unless all the tools are on PATH and the host is Linux,
// where they make and read ELF files.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			Unavailable(t, "%s is not installed", tool)
		}
	}
}

// Run runs a tool that the test needs and returns its stdout.
func Run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	Need(t, tool)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), tool, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// Compile builds C source into the file output and returns that path. The
// source is left beside it as output.c.
func Compile(t testing.TB, compiler, source, output string, flags ...string) string {
	t.Helper()
	for _, flag := range flags {
		if linker, ok := strings.CutPrefix(flag, "-fuse-ld="); ok {
			Need(t, "ld."+linker)
		}
	}
	if err := os.WriteFile(output+".c", []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	Run(t, compiler, append([]string{output + ".c", "-o", output}, flags...)...)
	return output
}

// Temp returns the path for a file of this name in a new temporary folder.
func Temp(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(t.TempDir(), name)
}
