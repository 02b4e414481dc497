package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"time"
	"unicode/utf8"

	"github.com/perfunwind/perfunwind/profile"
)

const (
	stdinPath   = "-"
	defaultPath = "perf.data"

	// stdinPatience is how long a pipe may stay silent while there is a perf.data that could be meant.
	stdinPatience = 5 * time.Second
)

// defaultInput chooses the recording when none is named, and sets opts.Stdin if that is stdin.
func defaultInput(stdin *os.File, opts *profile.Options, patience time.Duration) (string, error) {
	info, err := stdin.Stat()
	switch {
	case err != nil:
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		return pipedInput(stdin, opts, patience)
	case info.Mode().IsRegular():
		// Text is not for us, but for the shell, as in "while read ...; done < list".
		start, _ := io.ReadAll(io.NewSectionReader(stdin, 0, startSize))
		if len(start) > 0 && !isText(start) {
			opts.Stdin = stdin
			return stdinPath, nil
		}
	}
	return defaultPath, nil
}

// pipedInput takes a pipe for the recording unless it ends empty. One that is silent or has text
// may be a slow or a wrong producer, or only inherited from ssh, cron or a loop: just the user knows.
func pipedInput(pipe *os.File, opts *profile.Options, patience time.Duration) (string, error) {
	const question = "say which recording is meant: " + defaultPath + ", or - for stdin"
	var timeout <-chan time.Time
	_, err := os.Stat(defaultPath)
	hasDefault := err == nil
	if hasDefault {
		timeout = time.After(patience)
	}
	done := make(chan peeked, 1)
	go func() { done <- peek(pipe) }()
	select {
	case <-timeout:
		return "", usagef("stdin is a pipe that has been silent for %v, and there is a %s;\n%s", patience, defaultPath, question)
	case p := <-done:
		switch {
		case p.err != nil:
			return "", fmt.Errorf("stdin: %w", p.err)
		case len(p.start) == 0:
			return defaultPath, nil
		case isText(p.start) && hasDefault:
			return "", usagef("stdin is a pipe with text and not a perf recording, and there is a %s;\n%s", defaultPath, question)
		}
		opts.Stdin = p.whole
		return stdinPath, nil
	}
}

// pipeStart is how "perf record -o -" starts: the magic number, and the size of its header.
const pipeStart = "PERFILE2\x10\x00\x00\x00\x00\x00\x00\x00"

// outlastInterrupt lets a recording that perf is piping in come to its end after Ctrl-C, which reaches all of a pipeline.
func outlastInterrupt(stdin *os.File, status *status) {
	const patience = 2 * time.Second
	info, err := stdin.Stat()
	// Elsewhere perf does not run, and a peek takes what it sees.
	if runtime.GOOS != "linux" || err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return
	}
	if !bytes.HasPrefix(peek(stdin).start, []byte(pipeStart)) {
		return
	}
	ending.Store(&gentleEnd{signals: []os.Signal{os.Interrupt}, begin: func(os.Signal) {
		time.AfterFunc(patience, func() { status.note("finishing with what perf has recorded; Ctrl-C again aborts") })
	}})
}

// peeked is the first bytes of a pipe, and a reader that still has them.
type peeked struct {
	start []byte
	whole io.Reader
	err   error
}

// isText reports whether some first bytes can start neither a recording nor a compressed one.
func isText(start []byte) bool {
	const telling = 16 // by then a recording has a zero byte, and gzip and zstd one that is not UTF-8
	if len(start) < telling && !bytes.ContainsRune(start, '\n') {
		return false // perhaps only the first of several writes
	}
	for utf8.FullRune(start) {
		r, size := utf8.DecodeRune(start)
		if r == 0 || r == utf8.RuneError {
			return false
		}
		start = start[size:]
	}
	return true
}
