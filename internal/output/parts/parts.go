// Package parts encodes the pieces of an output in parallel, and writes them in order.
package parts

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/flate"

	"github.com/perfunwind/perfunwind/internal/base/work"
)

// A Part appends a piece of the output to a buffer.
type Part func([]byte) []byte

// A List is an output. Its bytes do not depend on how many jobs make them.
type List []Part

// Add adds a part that is already encoded.
func (l *List) Add(encoded []byte) {
	*l = append(*l, func(b []byte) []byte { return append(b, encoded...) })
}

// Split adds the parts that encode n items, so many at a time.
func (l *List) Split(n, size int, encode func(b []byte, from, to int) []byte) {
	for from := 0; from < n; from += size {
		*l = append(*l, func(b []byte) []byte { return encode(b, from, min(from+size, n)) })
	}
}

// Write writes the output as it is.
func (l List) Write(w io.Writer, jobs int) error {
	return l.inOrder(jobs, func(*buffer, int) {}, func(b *buffer) error {
		_, err := w.Write(b.plain)
		return err
	})
}

// WriteGzip compresses the parts in parallel too. They are flushed pieces of
// one deflate stream, since some readers stop after a gzip file's first member.
func (l List) WriteGzip(w io.Writer, jobs int) (written int64, err error) {
	write := func(b []byte) error {
		n, err := w.Write(b)
		written += int64(n)
		return err
	}
	if err := write([]byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff")); err != nil {
		return written, err
	}
	var crc, size uint32
	err = l.inOrder(jobs, func(b *buffer, i int) { b.pack(i == len(l)-1) }, func(b *buffer) error {
		crc = crc32.Update(crc, crc32.IEEETable, b.plain)
		size += uint32(len(b.plain))
		return write(b.packed.Bytes())
	})
	if err == nil {
		err = write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, crc), size))
	}
	return written, err
}

// A buffer holds one part after another.
type buffer struct {
	plain   []byte
	packed  bytes.Buffer
	deflate *flate.Writer
}

// partRoom holds nearly any part. What is not used costs no memory, and growing would.
const partRoom = 2 << 20

// inOrder encodes and prepares the parts in parallel, and writes them in turn until that fails.
func (l List) inOrder(jobs int, prepare func(b *buffer, i int), write func(*buffer) error) error {
	var (
		buffers  = make(chan *buffer, jobs)
		turn     = sync.NewCond(new(sync.Mutex))
		next     int
		writeErr error
		failed   atomic.Bool
	)
	fault := work.Each(jobs, len(l), func(i int) {
		var b *buffer
		select {
		case b = <-buffers:
		default:
			b = &buffer{plain: make([]byte, 0, partRoom)}
		}
		defer func() { // also after a panic, or the later parts would wait for ever
			turn.L.Lock()
			defer turn.L.Unlock()
			for next != i {
				turn.Wait()
			}
			if writeErr == nil {
				writeErr = write(b)
				failed.Store(writeErr != nil)
			}
			buffers <- b
			next++
			turn.Broadcast()
		}()
		if !failed.Load() {
			b.plain = l[i](b.plain[:0])
			prepare(b, i)
		}
	})
	if fault != nil {
		return fault
	}
	return writeErr
}

// pack ignores the compressor's errors, which could only be those of a bytes.Buffer.
func (b *buffer) pack(last bool) {
	if b.deflate == nil {
		b.deflate, _ = flate.NewWriter(nil, flate.BestSpeed) // fails only for a bad level
	}
	b.packed.Reset()
	b.deflate.Reset(&b.packed)
	_, _ = b.deflate.Write(b.plain)
	if last {
		_ = b.deflate.Close()
	} else {
		_ = b.deflate.Flush()
	}
}
