package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/perfunwind/perfunwind/internal/base/partial"
)

// An output is where the result goes. A file is not touched until the
// result is whole, so that a failed run leaves an existing one as it was.
type output struct {
	path   string // as the user gave it; "" for stdout
	target string // the path with its links followed
	method method
	file   *os.File    // for toDescriptor; nil for stdout
	old    fs.FileInfo // of the regular file that is replaced, or nil

	partial partial.Set
}

// A method is how an output is written.
type method uint8

const (
	toDescriptor method = iota // at the position of a file that we were handed open
	appending                  // to a device, a FIFO, or a file that another process has open
	renaming                   // under another name at first
	inPlace                    // over the old contents, where a new file could not be all that the old one is
)

// prepare checks the destination before the work starts.
func (o *output) prepare(path string, binary bool, inputs []string) error {
	if path != "" && path != "-" {
		o.path = path
		if err := o.choose(inputs); err != nil {
			return err
		}
	}
	if binary && o.isTerminal() {
		return usagef("a profile is binary, and %s is a terminal; add -o cpu.pb.gz, or -o flame.html, or --format folded", o.name())
	}
	if o.method != renaming {
		return nil
	}
	// Only a trial: a file kept for the whole run would be left behind by a kill.
	file, err := o.create()
	switch {
	case err == nil:
		o.partial.Remove(file)
	case o.old != nil: // its folder or its owner is not ours
		o.method = inPlace
		return nil
	}
	return o.failed(err)
}

// choose decides how the path is written.
func (o *output) choose(inputs []string) error {
	o.target = followLinks(o.path)
	info, err := os.Stat(o.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		o.method = renaming
		return nil
	case err != nil:
		return o.failed(err)
	case info.IsDir():
		return o.failed(errors.New("it is a directory"))
	}
	if info.Mode().IsRegular() {
		what, err := precious(o.target, info, inputs)
		if what != "" {
			return usagef("-o %s would overwrite %s", o.path, what)
		}
		if err != nil && !isDescriptor(o.target) {
			return o.failed(err)
		}
	}
	o.file = ownDescriptor(o.target, info)
	switch {
	case o.file != nil && !isInherited(o.file):
		return o.failed(errors.New("that descriptor is not open"))
	case o.file != nil:
		o.method = toDescriptor
		return nil
	case !info.Mode().IsRegular() || isDescriptor(o.target):
		o.method = appending
		return nil
	case isReplaceable(o.target, info):
		o.method = renaming
	default:
		o.method = inPlace
	}
	o.old = info
	// A rename would get round the file's own permissions.
	file, err := os.OpenFile(o.target, os.O_WRONLY, 0)
	if err != nil {
		return o.failed(err)
	}
	return file.Close()
}

func (o *output) name() string { return cmp.Or(o.path, "stdout") }

func (o *output) isTerminal() bool {
	if o.method == toDescriptor {
		return term.IsTerminal(int(cmp.Or(o.file, os.Stdout).Fd()))
	}
	info, err := os.Stat(o.path)
	if err != nil || info.Mode()&fs.ModeCharDevice == 0 {
		return false
	}
	file, err := os.OpenFile(o.path, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return term.IsTerminal(int(file.Fd()))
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
	switch o.method {
	case appending:
		return o.failed(o.writeAtEnd(encode))
	case renaming:
		return o.failed(o.writeAndRename(encode))
	case inPlace:
		return o.failed(o.writeInPlace(encode))
	}
	return o.failed(encode(cmp.Or(o.file, os.Stdout)))
}

func (o *output) writeAtEnd(encode func(io.Writer) error) error {
	file, err := os.OpenFile(o.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return cmp.Or(encode(file), file.Close())
}

func (o *output) writeAndRename(encode func(io.Writer) error) error {
	file, err := o.create()
	if err != nil {
		return err
	}
	defer o.partial.Remove(file)
	if err := cmp.Or(encode(file), file.Close()); err != nil {
		return err
	}
	err = os.Rename(file.Name(), o.target)
	if errors.Is(err, syscall.EBUSY) { // a file mounted into a container
		return o.writeInPlace(encode)
	}
	return err
}

// create makes a file that can take the target's place.
func (o *output) create() (*os.File, error) {
	dir, _ := filepath.Split(o.target)
	prefix := dir + ".perfunwind-"
	if o.old == nil {
		return o.partial.Create(prefix, 0o666)
	}
	file, err := o.partial.Create(prefix, 0o600)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(copyOwner(file, o.old), file.Chmod(o.old.Mode())); err != nil {
		o.partial.Remove(file)
		return nil, err
	}
	return file, nil
}

func (o *output) writeInPlace(encode func(io.Writer) error) error {
	var whole bytes.Buffer
	if err := encode(&whole); err != nil {
		return err
	}
	return o.partial.Uninterrupted(func() error {
		file, err := os.OpenFile(o.target, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(overwrite(file, whole.Bytes()), file.Close())
	})
}

// overwrite first writes the part that makes the file longer, so that a full disk leaves the old contents.
func overwrite(file *os.File, data []byte) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	shared := min(size, int64(len(data)))
	if _, err := file.WriteAt(data[shared:], shared); err != nil {
		return cmp.Or(err, file.Truncate(size))
	}
	if _, err := file.WriteAt(data[:shared], 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(data)))
}
