package pipeline

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/perfdata"
)

// Stdin is the path that stands for Config.Stdin.
const Stdin = "-"

// An input is a recording's file or stream, and what the file system says of it.
type input struct {
	path   string
	reader *perfdata.Reader
	pipe   *os.File // if the path is one, and we opened it

	dir     string      // where the recording lies; "" for stdin
	info    fs.FileInfo // nil where the source is not a file, or is not there
	written time.Time   // zero unless it is a regular file
	writing writing
	command command
}

// open reads the header. The input must be closed even if that fails.
func (in *input) open(ctx context.Context, stdin io.Reader) error {
	in.writing.began = time.Now()
	if in.path != Stdin {
		in.dir = filepath.Dir(in.path)
		in.info, _ = os.Stat(in.path)
	} else if file, ok := stdin.(*os.File); ok {
		in.info, _ = file.Stat()
	}
	reader, err := in.openReader(ctx, stdin)
	if err != nil {
		return err
	}
	in.reader = reader
	in.command = parseCommand(reader.CommandLine)
	if in.info != nil && in.info.IsDir() {
		in.dir = in.path
		in.info, _ = os.Stat(filepath.Join(in.path, "data"))
	}
	if in.info != nil && in.info.Mode().IsRegular() {
		in.written = in.info.ModTime()
		in.writing = in.fileWriting(in.info.Size())
	}
	return nil
}

func (in *input) close() {
	if in.pipe != nil {
		_ = in.pipe.Close() // first, since it ends a read that the reader may be waiting for
	}
	if in.reader != nil {
		in.reader.Close()
	}
}

func (in *input) name() string {
	if in.path == Stdin {
		return "stdin"
	}
	return in.path
}

// isStream reports whether the recording can be read only once.
func (in *input) isStream() bool { return in.written.IsZero() || in.path == Stdin }

// isPiece reports whether the recording is one of those that "perf record --switch-output" writes.
func (in *input) isPiece() bool {
	if in.command.output != "" {
		return in.command.pieces
	}
	// Without the command line, only the time at the end of its name shows it.
	ext := filepath.Ext(in.path)
	return len(ext) == len(".2006010215040500") && strings.Trim(ext, ".0123456789") == ""
}
