package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/term"
)

// An output is where the result goes. A file is written under another name and
// renamed when it is whole, so that a failed run leaves an existing one as it was.
type output struct {
	path string // "" for stdout
	// inPlace is for what cannot be replaced: a device, a pipe, or a file that someone holds open.
	inPlace bool
	mode    fs.FileMode // of the file that is replaced, or 0

	mu        sync.Mutex
	temporary string
	discarded bool
}

// prepare checks the destination before the work starts.
func (o *output) prepare(path string, binary bool, inputs []string) error {
	if path != "" && path != "-" {
		if err := o.choose(path, inputs); err != nil {
			return err
		}
	}
	if binary && o.isTerminal() {
		return usagef("a profile is binary, and %s is a terminal; add -o cpu.pb.gz, or -o flame.html, or --format folded", o.name())
	}
	if o.path == "" || o.inPlace {
		return nil
	}
	// Only a trial: a file kept for the whole run would be left behind by a kill.
	file, err := o.create()
	if err == nil {
		err = cmp.Or(file.Close(), os.Remove(file.Name()))
	}
	return o.failed(err)
}

// choose decides how a path is written.
func (o *output) choose(path string, inputs []string) error {
	o.path = path
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Lstat(path)
		o.inPlace = err == nil // a link to a file that is yet to be made
		return nil
	case err != nil:
		return o.failed(err)
	case info.IsDir():
		return o.failed(errors.New("it is a directory"))
	case !info.Mode().IsRegular():
		o.inPlace = true
		return nil
	case isRecording(path, info, inputs):
		return usagef("-o %s would overwrite a recording", path)
	}
	if stdout, err := os.Stdout.Stat(); err == nil && os.SameFile(info, stdout) {
		o.path = "" // as with /dev/stdout, redirected to a file
		return nil
	}
	o.mode = info.Mode().Perm()
	o.path, err = filepath.EvalSymlinks(path) // replace the file, and keep the link
	return err
}

func (o *output) name() string { return cmp.Or(o.path, "stdout") }

func (o *output) isTerminal() bool {
	file := os.Stdout
	if o.path != "" {
		info, err := os.Stat(o.path)
		if err != nil || info.Mode()&fs.ModeCharDevice == 0 {
			return false
		}
		if file, err = os.OpenFile(o.path, os.O_WRONLY, 0); err != nil {
			return false
		}
		defer file.Close()
	}
	return term.IsTerminal(int(file.Fd()))
}

// isRecording guards against "perfunwind -o perf.data", which is how perf names its own output.
func isRecording(path string, info fs.FileInfo, inputs []string) bool {
	for _, input := range inputs {
		if in, err := os.Stat(input); err == nil && os.SameFile(in, info) {
			return true
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	magic, _ := io.ReadAll(io.LimitReader(file, 8))
	return string(magic) == "PERFILE2"
}

// failed says where an error was met, if there is one.
func (o *output) failed(err error) error {
	if err == nil {
		return nil
	}
	if errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err) // its path may be the temporary one
		}
	}
	return fmt.Errorf("writing %s: %w", o.name(), err)
}

func (o *output) write(encode func(io.Writer) error) error {
	if o.path == "" {
		return o.failed(encode(os.Stdout))
	}
	file, err := o.create()
	if err == nil {
		err = cmp.Or(encode(file), file.Close())
	}
	if err != nil || o.inPlace {
		return o.failed(err)
	}
	if err = os.Rename(file.Name(), o.path); errors.Is(err, syscall.EBUSY) { // a file mounted into a container
		o.discard()
		o.inPlace = true
		return o.write(encode)
	}
	return o.failed(err)
}

func (o *output) create() (*os.File, error) {
	if o.inPlace {
		return os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.discarded {
		return nil, errors.New("interrupted")
	}
	name := filepath.Join(filepath.Dir(o.path), fmt.Sprintf(".perfunwind-%x", rand.Uint64()))
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(o.mode, 0o666))
	if err == nil {
		if o.temporary = name; o.mode != 0 {
			_ = file.Chmod(o.mode) // only to undo the umask; some file systems have no modes
		}
	}
	return file, err
}

// discard removes a file that is not yet whole. One that is has lost its temporary name.
func (o *output) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.discarded = true; o.temporary != "" {
		_ = os.Remove(o.temporary)
	}
}
