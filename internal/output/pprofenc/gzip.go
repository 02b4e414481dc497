package pprofenc

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/perfunwind/perfunwind/internal/base/work"
)

// A part appends a piece of the output to a buffer.
type part func([]byte) []byte

// A packer encodes and compresses one part after another.
type packer struct {
	plain   []byte
	packed  bytes.Buffer
	deflate *flate.Writer
}

// partRoom holds nearly any part. What is not used costs no memory, and growing would.
const partRoom = 2 << 20

// writeGzip makes and compresses parts in parallel. They are flushed pieces of
// one deflate stream, since some readers stop after a gzip file's first member.
func writeGzip(w io.Writer, parts []part, jobs int) (written int64, err error) {
	write := func(b []byte) {
		if err == nil {
			var n int
			n, err = w.Write(b)
			written += int64(n)
		}
	}
	var (
		crc, size uint32
		packers   = make(chan *packer, jobs)
		turn      = sync.NewCond(new(sync.Mutex))
		next      int
	)
	write([]byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"))
	failure := work.Each(jobs, len(parts), func(i int) {
		var p *packer
		select {
		case p = <-packers:
		default:
			p = &packer{plain: make([]byte, 0, partRoom)}
			p.deflate, _ = flate.NewWriter(nil, flate.BestSpeed) // fails only for a bad level
		}
		defer func() { // also after a panic, or the later parts would wait for ever
			turn.L.Lock()
			defer turn.L.Unlock()
			for next != i {
				turn.Wait()
			}
			write(p.packed.Bytes())
			crc, size = crc32.Update(crc, crc32.IEEETable, p.plain), size+uint32(len(p.plain))
			packers <- p
			next++
			turn.Broadcast()
		}()
		p.pack(parts[i], i == len(parts)-1)
	})
	if failure != nil {
		return written, failure
	}
	write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, crc), size))
	return written, err
}

// pack ignores the compressor's errors, which could only be those of a bytes.Buffer.
func (p *packer) pack(encode part, last bool) {
	p.plain = encode(p.plain[:0])
	p.packed.Reset()
	p.deflate.Reset(&p.packed)
	_, _ = p.deflate.Write(p.plain)
	if last {
		_ = p.deflate.Close()
	} else {
		_ = p.deflate.Flush()
	}
}
