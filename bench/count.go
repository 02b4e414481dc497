//go:build linux

package main

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"os"

	"github.com/google/pprof/profile"
)

// countPprof returns the samples in a profile of one event.
func countPprof(path string) (int64, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return 0, err
	}
	var n int64
	for _, s := range p.Sample {
		n += s.Value[0]
	}
	return n, nil
}

// countSamply returns the samples in a gzipped Firefox Profiler file.
func countSamply(path string) (int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	text, err := gzip.NewReader(f)
	if err != nil {
		return 0, err
	}
	var p struct {
		Threads []struct{ Samples struct{ Length int64 } }
	}
	if err := json.NewDecoder(text).Decode(&p); err != nil {
		return 0, err
	}
	var n int64
	for _, t := range p.Threads {
		n += t.Samples.Length
	}
	return n, nil
}

// countScript returns the samples in perf script's text, where each is a heading
// followed by frames indented with a tab.
func countScript(path string) (int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var n int64
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		if line := lines.Bytes(); len(line) > 0 && line[0] != '\t' {
			n++
		}
	}
	return n, lines.Err()
}
