//go:build linux

package main

import "slices"

// The values of -tools.
var (
	ourKeys  = []string{"full", "none", "j1", "firefox", "our-script"}
	toolKeys = slices.Concat(ourKeys, []string{"baseline", "samply", "script", "script-inline", "floor"})
)

// A tool is one command to time: a row of the table.
type tool struct {
	key, name string
	args      []string
	input     recording
	piped     bool   // the input is fed to stdin through a pipe
	output    string // the file that holds the result
	toStdout  bool   // output is to be made from stdout
	// count returns the samples in output. It is nil for the baselines.
	count func(output string) (int64, error)
	slow  bool // one run is enough
	// The times of the reference tools add up to what the others are set against.
	reference bool
}

// toolsFor returns the selected tools that can read w's recording.
func (b *bench) toolsFor(w workload, rec recording, output string) ([]tool, error) {
	isPiped := w.form == piped
	source := rec.path
	if isPiped {
		source = "-"
	}
	ours := func(key, name string, flags ...string) tool {
		args := slices.Concat([]string{b.perfunwind, "-q", "-o", output}, flags, []string{source})
		return tool{key: key, name: name, args: args, input: rec, piped: isPiped, output: output, count: countPprof}
	}
	script := func(key, flag string) tool {
		return tool{
			key: key, name: "perf script " + flag, args: []string{b.perf, "script", flag, "-i", source},
			input: rec, piped: isPiped, output: output, toStdout: true, count: countScript, slow: true,
		}
	}
	as := func(t tool, count func(string) (int64, error)) tool {
		t.count = count
		return t
	}
	firefox := ours("firefox", "perfunwind -o FILE.json.gz", "-o", output+".ours.json.gz") // compressed, as samply's is
	firefox.output = output + ".ours.json.gz"
	other := ours("baseline", "the baseline")
	other.args[0] = b.baseline
	tools := []tool{
		other,
		as(firefox, countSamply),
		as(ours("our-script", "perfunwind --format script", "--format", "script"), countScript),
		ours("full", "perfunwind"),
		ours("none", "perfunwind --symbolize none", "--symbolize", "none"),
		ours("j1", "perfunwind -j 1", "-j", "1"),
		script("script", "--no-inline"),
		script("script-inline", "--inline"),
	}

	baseline := tool{key: "floor", input: rec, piped: isPiped, reference: w.form != plainFile}
	switch w.form {
	case plainFile:
		baseline.name, baseline.args = "floor: touch the file", []string{b.self, "helper-touch", source}
		// samply compresses when the name says so, as its default name does.
		profile := output + ".json.gz"
		tools = append(tools, tool{
			key: "samply", name: "samply import --save-only",
			args:  []string{b.samply, "import", "--save-only", "-o", profile, source},
			input: rec, output: profile, count: countSamply, reference: true,
		})
	case compressed:
		baseline.name, baseline.args = "floor: decompress", []string{b.self, "helper-decompress", source}
	case piped:
		baseline.name, baseline.args = "floor: read the pipe", []string{b.self, "helper-drain"}
	}
	if w.plain != "" {
		twins, err := choose([]string{w.plain})
		if err != nil {
			return nil, err
		}
		twin := ours("full", "perfunwind on "+w.plain)
		if twin.input, err = b.recording(twins[0]); err != nil {
			return nil, err
		}
		twin.args[len(twin.args)-1] = twin.input.path
		twin.piped, twin.reference = false, true
		tools = append(tools, twin)
	}
	tools = append(tools, baseline)
	return slices.DeleteFunc(tools, func(t tool) bool { return !slices.Contains(b.tools, t.key) }), nil
}
