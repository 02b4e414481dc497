package elffile

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
)

// A compressed section may claim maxInflated bytes, and maxRatio times its
// own size, which is the most that deflate can reach.
const (
	maxInflated = min(8<<30, math.MaxInt/2)
	maxRatio    = 1032
)

// An inflater reads a compressed section, and gives back the file's pages behind it.
type inflater struct {
	section  *Section
	raw      *bytes.Reader
	plain    io.Reader
	released int // bytes of raw
}

// Compressed reports whether the section has to be inflated.
func (s *Section) Compressed() bool { return s != nil && s.method != 0 }

// Open returns a new reader of a compressed section's contents, which keeps none of them.
func (s *Section) Open() (_ io.Reader, err error) {
	r := &inflater{section: s, raw: bytes.NewReader(s.raw)}
	switch {
	case s.Size > maxInflated || s.Size > max(1<<20, maxRatio*uint64(len(s.raw))):
		err = fmt.Errorf("claims to inflate from %d to %d bytes, which is past the limit", len(s.raw), s.Size)
	case s.method == elf.COMPRESS_ZLIB:
		// zlib's checksum comes last, where a reader of a prefix never gets. Summing for it would take a tenth of the time.
		const headerSize = 2
		_, err = r.raw.Seek(headerSize, io.SeekStart)
		r.plain = flate.NewReader(r.raw)
	case s.method == elf.COMPRESS_ZSTD:
		r.plain, err = zstd.NewReader(r.raw, zstd.WithDecoderConcurrency(1))
	default:
		err = fmt.Errorf("unknown compression %d", uint32(s.method))
	}
	return r, err
}

func (r *inflater) Read(p []byte) (int, error) {
	const step = 2 << 20
	n, err := r.plain.Read(p)
	s := r.section
	if read := len(s.raw) - r.raw.Len(); read-r.released >= step && s.file.view != nil {
		s.file.view.Release(s.rawAt+r.released, s.rawAt+read)
		r.released = read
	}
	return n, err
}
