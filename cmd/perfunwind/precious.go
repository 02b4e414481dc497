package main

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/klauspost/compress/gzip"
)

const (
	aRecording = "a recording"
	anArchive  = "an archive or a compressed file, which may hold a recording"

	// startSize is enough of a file to tell what it is.
	startSize = 512
)

// signatures tells the files that a conversion may read, or that may hold one. perfunwind writes none of them.
var signatures = []struct {
	offset      int
	magic, what string
}{
	{0, "PERFILE2", aRecording},
	{0, "2ELIFREP", aRecording},
	{0, "PERFFILE", aRecording},
	{0, "\x7fELF", "a binary"},
	{0, "DTiJ", "a jitdump file"},
	{0, "\x28\xb5\x2f\xfd", anArchive}, // zstd
	{0, "\x50\x2a\x4d\x18", anArchive}, // pzstd
	{0, "\xfd7zXZ", anArchive},
	{0, "\x5d\x00\x00", anArchive},     // lzma
	{0, "\x04\x22\x4d\x18", anArchive}, // lz4
	{0, "7z\xbc\xaf", anArchive},
	{0, "PK\x03\x04", anArchive},
	{4, "1AY&SY", anArchive}, // bzip2
	{257, "ustar\x00", anArchive},
	{257, "ustar  \x00", anArchive},
}

// precious says what a regular file is if -o must not overwrite it, as in
// "perfunwind -o perf.data", which is how perf names its own output.
func precious(path string, info fs.FileInfo, inputs []string) (what string, err error) {
	what, err = identify(path)
	switch {
	case what != "":
		return what, nil
	case slices.ContainsFunc(inputs, func(input string) bool { return isFile(input, info) }):
		return "an input", nil
	case matches(`^perf-\d+\.map$`, filepath.Base(path)):
		return "a runtime's symbol map", nil
	}
	// The parts of a recording that is a directory have no signature.
	dir, name := filepath.Split(path)
	if filepath.Base(dir) == "kcore_dir" {
		dir += "../"
	} else if !matches(`^data\.\d+$`, name) {
		return "", err
	}
	if header, _ := identify(dir + "data"); header == aRecording {
		return "part of a recording", nil
	}
	return "", err
}

func matches(pattern, s string) bool { return regexp.MustCompile(pattern).MatchString(s) }

// isFile reports whether an input is a certain file.
func isFile(input string, file fs.FileInfo) bool {
	info, err := os.Stat(input)
	if input == stdinPath {
		info, err = os.Stdin.Stat()
	}
	return err == nil && os.SameFile(info, file)
}

// identify tells a file by its start. It looks inside gzip, which is also what a profile is.
func identify(path string) (what string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	contents := io.Reader(io.NewSectionReader(file, 0, startSize))
	if plain, err := gzip.NewReader(io.NewSectionReader(file, 0, 1<<20)); err == nil {
		contents = plain
	}
	start, _ := io.ReadAll(io.LimitReader(contents, startSize)) // what is cut short can be told as well
	for _, s := range signatures {
		if bytes.HasPrefix(start[min(s.offset, len(start)):], []byte(s.magic)) {
			return s.what, nil
		}
	}
	if matches(`^[0-9a-f]{8,16} [A-Za-z] \S+\r?\n`, string(start)) {
		return "a list of kernel symbols", nil
	}
	return "", nil
}
