package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A savedRecording is the file of --save. The zero value saves nothing.
type savedRecording struct {
	file    *os.File
	isNew   bool
	regular bool
	err     error // the first failure, which does not end the recording
}

// openSaved opens the file, and leaves what it holds until there is a recording.
func openSaved(path string, c *invocation) (*savedRecording, error) {
	if path == "" {
		return new(savedRecording), nil
	}
	info, err := os.Stat(path)
	s := &savedRecording{isNew: err != nil, regular: err != nil || info.Mode().IsRegular()}
	if path == "-" {
		return nil, usagef("--save needs a file, since stdout is the program's")
	}
	if !s.isNew && s.regular {
		if what, _ := precious(path, info, c.inputs()); what != "" && what != aRecording {
			return nil, usagef("--save %s would overwrite %s", path, what)
		}
	}
	s.file, err = os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("--save: %w", err)
	}
	if opened, err := s.file.Stat(); err == nil && s.regular && isFile(c.output, opened) {
		s.discard()
		return nil, usagef("--save and -o name the same file")
	}
	return s, nil
}

func (s *savedRecording) discard() {
	if s.file == nil {
		return
	}
	_ = s.file.Close() // nothing was written
	if s.isNew {
		_ = os.Remove(s.file.Name())
	}
}

// tee returns a reader that saves what it reads.
func (s *savedRecording) tee(stream io.Reader) io.Reader {
	if s.file == nil {
		return stream
	}
	if s.regular {
		s.err = cmp.Or(s.file.Chmod(0o600), s.file.Truncate(0)) // private, since it holds the stacks' contents
	}
	return io.TeeReader(stream, s)
}

func (s *savedRecording) Write(p []byte) (int, error) {
	if s.err == nil {
		_, s.err = s.file.Write(p)
	}
	return len(p), nil
}

func (s *savedRecording) close() error {
	if s.file == nil {
		return nil
	}
	if err := cmp.Or(s.err, s.file.Close()); err != nil {
		return fmt.Errorf("--save: %w; that file is incomplete, but the profile is not", err)
	}
	return nil
}
