package main

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/profile"
)

// A format is a way to write a profile.
type format struct {
	name       string
	extensions []string // that choose it
	isBinary   bool     // it is compressed, and not for a terminal
	hasValue   bool     // it holds one number for a stack, which --value chooses
	write      func(*profile.Result, io.Writer) error
	writeGzip  func(*profile.Result, io.Writer) error // if set, for a name that ends in .gz
	timeline   timelineUse
}

// A timelineUse is what a format does with the times of samples.
type timelineUse uint8

const (
	ignoresTimes timelineUse = iota
	showsTimes               // if there are any
	needsTimes
)

var formats = []*format{
	{name: "pprof", isBinary: true, write: writePprof},
	{name: "folded", extensions: []string{".folded", ".collapsed", ".txt"}, hasValue: true, write: (*profile.Result).WriteFolded},
	{name: "html", extensions: []string{".html", ".htm"}, timeline: showsTimes, write: (*profile.Result).WriteHTML},
	{
		name: "firefox", extensions: []string{".json"}, timeline: needsTimes,
		write: (*profile.Result).WriteFirefox, writeGzip: (*profile.Result).WriteFirefoxGzip,
	},
	{name: "script", extensions: []string{".perf", ".script"}, timeline: needsTimes, write: (*profile.Result).WriteScript},
}

var defaultFormat = formats[0]

func writePprof(result *profile.Result, w io.Writer) error {
	_, err := result.WriteTo(w)
	return err
}

func (f *format) writerOf(result *profile.Result) func(io.Writer) error {
	return func(w io.Writer) error { return f.write(result, w) }
}

func formatNames() (names []string) {
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// formatChoices lists the formats as "a, b or c".
func formatChoices() string {
	names := formatNames()
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// chooseFormat checks --format, or takes it from the extension of -o.
func (c *invocation) chooseFormat() error {
	switch i := slices.Index(formatNames(), c.formatName); {
	case i >= 0:
		c.format = formats[i]
	case c.formatName != "":
		return usagef("--format: %q is not one of %v", c.formatName, formatNames())
	default:
		promised, remedy := formatOf(c.output)
		if promised == nil {
			return usagef("-o %s: that name promises a format that perfunwind does not write;\n%s;\n"+
				"to keep the name, add --format %s", c.output, remedy, formatChoices())
		}
		c.format = promised
	}
	if c.format.writeGzip != nil && extension(c.output) == ".gz" {
		gzipped := *c.format
		gzipped.write = gzipped.writeGzip
		gzipped.isBinary = true
		c.format = &gzipped
	}
	compares := c.command.name == "diff" || c.command.name == "compare"
	if compares && c.format.timeline == needsTimes {
		return usagef("a comparison has no time axis, which the %s format needs; use -o diff.html or -o diff.pb.gz", c.format.name)
	}
	c.opts.Timeline = !compares && c.format.timeline != ignoresTimes
	if c.opts.Value != "" && !c.format.hasValue {
		return usagef("--value is for --format folded; the other formats have both samples and weight")
	}
	return nil
}

// chooseReportFormat makes a report agree with the extension of -o.
func (c *invocation) chooseReportFormat() error {
	ext := extension(c.output)
	c.json = c.json || ext == ".json"
	promised, _ := formatOf(c.output)
	mayBeText := ext == ".md" || promised != nil && promised.name != "html" && ext != ".gz"
	if !c.json && !mayBeText {
		return usagef("-o %s: a report is text or JSON; use -o report.txt or -o report.json", c.output)
	}
	return nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// formatOf returns the format that a name promises or, if it is none of ours, what to do instead.
func formatOf(path string) (_ *format, remedy string) {
	ext := extension(path)
	for _, f := range formats {
		if slices.Contains(f.extensions, ext) {
			return f, ""
		}
	}
	switch ext {
	case ".svg", ".svgz":
		return nil, "for a flame graph, use -o flame.html, or: perfunwind --format folded | flamegraph.pl > flame.svg"
	case ".pdf", ".png", ".gif", ".ps", ".dot", ".callgrind":
		return nil, "use -o flame.html, or -o cpu.pb.gz and then: go tool pprof -" + ext[1:] + " cpu.pb.gz"
	case ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".eps":
		return nil, "for a flame graph, use -o flame.html"
	case ".csv", ".tsv", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".md", ".xls", ".xlsx", ".speedscope", ".cpuprofile":
		return nil, "for text that scripts and other viewers read, use -o stacks.folded"
	case ".zip", ".tar", ".tgz", ".zst", ".xz", ".bz2", ".lz4", ".7z":
		return nil, "a profile is compressed already: use -o cpu.pb.gz"
	case ".gz":
		inner, remedy := formatOf(path[:len(path)-len(ext)])
		if inner != nil && !inner.isBinary && inner.writeGzip == nil {
			return nil, "leave out .gz, or: perfunwind --format " + inner.name + " | gzip > FILE"
		}
		return inner, remedy
	}
	return defaultFormat, ""
}
