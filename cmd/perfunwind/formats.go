package main

import (
	"path/filepath"
	"strings"
)

// The output formats.
const (
	formatPprof  = "pprof"
	formatFolded = "folded"
	formatHTML   = "html"
)

// chooseFormat checks --format, or takes it from the extension of -o.
func (c *invocation) chooseFormat() error {
	switch c.format {
	case formatPprof, formatFolded, formatHTML:
	case "":
		format, remedy := formatOf(c.output)
		if remedy != "" {
			return usagef("-o %s: that name promises a format that perfunwind does not write;\n%s;\n"+
				"to keep the name, add --format pprof, folded or html", c.output, remedy)
		}
		c.format = format
	default:
		return usagef("--format: %q is not one of [pprof folded html]", c.format)
	}
	if c.opts.Value != "" && c.format != formatFolded {
		return usagef("--value is for --format folded; the other formats have both samples and weight")
	}
	return nil
}

// chooseReportFormat makes a report agree with the extension of -o.
func (c *invocation) chooseReportFormat() error {
	ext := extension(c.output)
	c.json = c.json || ext == ".json"
	format, remedy := formatOf(c.output)
	if !c.json && (remedy != "" && ext != ".md" || format == formatHTML || ext == ".gz") {
		return usagef("-o %s: a report is text or JSON; use -o report.txt or -o report.json", c.output)
	}
	return nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// formatOf returns the format that a name promises or, if it is none of ours, what to do instead.
func formatOf(path string) (format, remedy string) {
	switch ext := extension(path); ext {
	case ".folded", ".collapsed", ".txt":
		return formatFolded, ""
	case ".html", ".htm":
		return formatHTML, ""
	case ".svg", ".svgz":
		return "", "for a flame graph, use -o flame.html, or: perfunwind --format folded | flamegraph.pl > flame.svg"
	case ".pdf", ".png", ".gif", ".ps", ".dot", ".callgrind":
		return "", "use -o flame.html, or -o cpu.pb.gz and then: go tool pprof -" + ext[1:] + " cpu.pb.gz"
	case ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".eps":
		return "", "for a flame graph, use -o flame.html"
	case ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".md", ".xls", ".xlsx", ".speedscope", ".cpuprofile":
		return "", "for text that scripts and other viewers read, use -o stacks.folded"
	case ".zip", ".tar", ".tgz", ".zst", ".xz", ".bz2", ".lz4", ".7z":
		return "", "a profile is compressed already: use -o cpu.pb.gz"
	case ".gz":
		inner, remedy := formatOf(path[:len(path)-len(ext)])
		if inner == formatFolded || inner == formatHTML {
			return "", "leave out .gz, or: perfunwind --format " + inner + " | gzip > FILE"
		}
		return inner, remedy
	}
	return formatPprof, ""
}
