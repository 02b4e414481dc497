package perfdata

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

// Open opens the recording at path: a file, a FIFO, or a directory made by
// "perf record --threads" or "--kcore".
//
// Files are mapped into memory, so reading one that has shrunk since is a
// memory fault. [runtime/debug.SetPanicOnFault] makes that recoverable.
func Open(path string) (*Reader, error) {
	r, err := start(func(r *Reader) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		r.cleanup = append(r.cleanup, func() { _ = file.Close() })
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return r.openDir(path)
		}
		return r.openAny(file)
	})
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return r, err
}

// NewReader reads a recording from source. The pipe form is streamed. The file
// form keeps its build ids at its end, so it goes through a temporary file,
// unless source is a regular *os.File. So does a recording that is ListedAtEnd.
func NewReader(source io.Reader) (*Reader, error) {
	return start(func(r *Reader) error { return r.openAny(source) })
}

func newReader() *Reader {
	r := &Reader{Header: Header{BuildIDs: map[string][][]byte{}, byID: map[uint64]*Event{}}}
	r.memory.chores = make(chan func(), 2)
	return r
}

func start(open func(*Reader) error) (*Reader, error) {
	r := newReader()
	err := open(r)
	// The pipe form's header is the records before the first sample.
	for err == nil && !r.started && len(r.streams) > 0 && !r.isFull() {
		r.scan()
		err = r.err
	}
	if r.started = true; err == nil && len(r.Events) == 0 {
		err = errors.New("the recording ends before it describes any event")
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	r.markConvertible()
	r.startSurveys()
	return r, nil
}

func (r *Reader) openAny(source io.Reader) error {
	if file, ok := source.(*os.File); ok {
		view, err := mmap.Map(file)
		switch {
		case errors.Is(err, mmap.ErrNotRegular):
			growPipe(file)
		case err != nil:
			return err
		case isGzip(view.Data) || isZstd(view.Data):
			view.Close()
		default:
			return r.openMapped(view)
		}
	}
	return r.openStream(source, true)
}

func (r *Reader) openMapped(view *mmap.File) error {
	r.files = append(r.files, view)
	layout, err := r.parseMapped(view)
	if err != nil {
		return err
	}
	if tail := findTail(view, layout); tail != 0 {
		list := r.addTailFirst(view, layout, tail)
		list.changes = changesIn(view, tail)
	} else {
		r.addMapped(view, layout)
	}
	return nil
}

func (r *Reader) parseMapped(view *mmap.File) (fileLayout, error) {
	size, err := headerSize(view.Data)
	if err != nil || size == pipeHeaderSize {
		return fileLayout{start: pipeHeaderSize, end: len(view.Data)}, err
	}
	return r.parseFile(view.Data)
}

func (r *Reader) addMapped(view *mmap.File, layout fileLayout) *stream {
	s := &stream{r: r, layout: layout, outer: input{
		data: view.Data[layout.start:layout.end], offset: int64(layout.start), file: view, spanFrom: layout.start, memory: &r.memory,
	}}
	r.streams = append(r.streams, s)
	r.total += int64(layout.end - layout.start)
	return s
}

func (r *Reader) openDir(dir string) error {
	open := func(name string) (*mmap.File, error) { return mmap.Open(filepath.Join(dir, name)) }
	view, err := open("data")
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf(`%w: it is a directory with no file "data"`, ErrNotRecording)
	} else if err != nil {
		return err
	}
	if err := r.openMapped(view); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !partName.MatchString(entry.Name()) {
			continue
		}
		if view, err = open(entry.Name()); err != nil {
			return err
		}
		r.files = append(r.files, view)
		part := r.addMapped(view, fileLayout{end: len(view.Data)})
		// A part is in order if it has one CPU's records. The fewer the parts, the
		// more CPUs each may have, and the further apart its records may stray.
		part.name, part.roundSize = entry.Name(), max(64<<20/len(entries), 2<<20)
	}
	return nil
}

var partName = regexp.MustCompile(`^data\.\d+$`)

func isGzip(start []byte) bool { return bytes.HasPrefix(start, []byte("\x1f\x8b")) }

// isZstd also accepts the skippable frame with which pzstd starts.
func isZstd(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")) || bytes.HasPrefix(start, []byte("\x50\x2a\x4d\x18"))
}

// The largest zstd windows, which a decoder allocates on its input's word.
const (
	maxFileWindow   = 1 << 30 // that of "zstd --long=30"
	maxRecordWindow = 1 << 27 // that of "perf record -z22"
)

func newZstd(source io.Reader, concurrency int, maxWindow uint64) (*zstd.Decoder, error) {
	return zstd.NewReader(source, zstd.WithDecoderConcurrency(concurrency), zstd.WithDecoderMaxWindow(maxWindow),
		zstd.WithDecoderLowmem(false))
}

// A notRecording is the error for a stream that holds something else, which its caller may know how to read.
type notRecording struct {
	error
	content io.Reader
}

func (e notRecording) Unwrap() error { return e.error }

// Content returns all of the stream, decompressed.
func (e notRecording) Content() io.Reader { return e.content }

func (r *Reader) openStream(source io.Reader, mayBeCompressed bool) error {
	in := bufio.NewReaderSize(source, 64<<10)
	magic, err := in.Peek(pipeHeaderSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case mayBeCompressed && isGzip(magic):
		plain, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		return r.openStream(plain, false)
	case mayBeCompressed && isZstd(magic):
		plain, err := newZstd(in, 2, maxFileWindow)
		if err != nil {
			return err
		}
		r.cleanup = append(r.cleanup, plain.Close)
		return r.openStream(plain, false)
	}
	size, err := headerSize(magic)
	if err != nil {
		return notRecording{err, in}
	}
	first, _ := in.Peek(pipeHeaderSize + recordHeaderSize)
	eventsComeLast := len(first) == pipeHeaderSize+recordHeaderSize && !isSetup(first[pipeHeaderSize:])
	if size != pipeHeaderSize || eventsComeLast {
		return r.spool(in)
	}
	s := &stream{r: r, outer: input{source: in, memory: &r.memory}}
	s.outer.skip(pipeHeaderSize)
	r.streams = append(r.streams, s)
	return nil
}

// spool copies a stream whose end is needed first to a temporary file and opens that.
func (r *Reader) spool(source io.Reader) error {
	file, err := os.CreateTemp("", "perfunwind-*.data")
	if err != nil {
		return err
	}
	// Where the host allows it, the name goes at once, so that not even a kill leaves the copy behind.
	removed := os.Remove(file.Name()) == nil
	r.cleanup = append(r.cleanup, func() {
		if _ = file.Close(); !removed {
			_ = os.Remove(file.Name())
		}
	})
	in := input{source: source, memory: &r.memory}
	for chunk := make([]byte, chunkSize); in.err == nil; {
		in.data = chunk[:0]
		in.fill(len(chunk))
		if _, err := file.Write(in.data); err != nil {
			return fmt.Errorf("making a temporary copy of the recording (TMPDIR says where): %w", err)
		}
	}
	view, err := mmap.Map(file)
	if err != nil {
		return err
	}
	if err := in.failure(); err != nil {
		r.damage = append(r.damage, Damage{Offset: int64(len(view.Data)), Problem: problemInput(err)})
	}
	return r.openMapped(view)
}
