package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/perfunwind/perfunwind/internal/cursor"
)

const (
	// A compressed section may claim maxInflated bytes, and maxRatio times its
	// own size, which is the most that deflate can reach.
	maxInflated = min(8<<30, math.MaxInt/2)
	maxRatio    = 1032
	inflateStep = 64 << 10
)

// A Section is a section whose contents are inflated on demand.
// A nil Section has no contents.
type Section struct {
	Name    string
	Type    elf.SectionType
	Flags   elf.SectionFlag
	Addr    uint64
	Size    uint64 // once inflated
	Link    uint32
	Entsize uint64

	raw    []byte
	method elf.CompressionType // 0 if not compressed

	mu     sync.Mutex
	stream io.Reader
	buffer []byte
	filled atomic.Uint64 // buffer[:filled] is final, and may be read without mu
	err    error
}

func (f *File) newSection(h *elf.SectionHeader) *Section {
	s := &Section{Name: h.Name, Type: h.Type, Flags: h.Flags, Addr: h.Addr, Size: h.Size, Link: h.Link, Entsize: h.Entsize}
	if h.Type == elf.SHT_NOBITS {
		return s
	}
	c := cursor.New(f.slice(h.Offset, h.FileSize))
	if uint64(c.Len()) < h.FileSize {
		s.err = fmt.Errorf("section %s lies past the end of the file", s.Name)
	}
	if h.Flags&elf.SHF_COMPRESSED != 0 {
		s.method = elf.CompressionType(c.U32())
		c.Skip(uint64(3*f.WordSize - 4))
	} else if name, ok := strings.CutPrefix(h.Name, ".zdebug_"); ok && c.Len() >= 12 {
		s.Name, s.method = ".debug_"+name, elf.COMPRESS_ZLIB
		s.Size = binary.BigEndian.Uint64(c.Bytes(12)[4:])
	}
	s.raw = c.Rest()
	return s
}

// Data returns the section's contents, or as much as could be read: see Err.
func (s *Section) Data() []byte { return s.Prefix(math.MaxUint64) }

// Prefix returns at least the first n bytes, or all there are, and inflates little more.
func (s *Section) Prefix(n uint64) []byte {
	if s == nil {
		return nil
	}
	if s.method == 0 {
		return s.raw
	}
	n = min(n, s.Size)
	// One step for each turn of the lock, so that a reader who needs little
	// does not wait for one who needs all.
	for s.filled.Load() < n && s.inflateMore() {
	}
	if filled := s.filled.Load(); filled > 0 {
		return s.buffer[:filled]
	}
	return nil
}

// Err says why the section's contents came short, if they did.
func (s *Section) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Section) inflateMore() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return false
	}
	var err error
	if s.buffer == nil {
		err = s.startInflating()
	}
	if filled := s.filled.Load(); err == nil && filled < s.Size {
		var n int
		n, err = io.ReadFull(s.stream, s.buffer[filled:min(filled+inflateStep, s.Size)])
		s.filled.Add(uint64(n))
	}
	if err != nil {
		s.err = fmt.Errorf("section %s: %w", s.Name, err)
	}
	return err == nil
}

func (s *Section) startInflating() (err error) {
	switch {
	case s.Size > maxInflated || s.Size > max(1<<20, maxRatio*uint64(len(s.raw))):
		return fmt.Errorf("claims to inflate from %d to %d bytes, which is past the limit", len(s.raw), s.Size)
	case s.method == elf.COMPRESS_ZLIB:
		s.stream, err = zlib.NewReader(bytes.NewReader(s.raw))
	case s.method == elf.COMPRESS_ZSTD:
		s.stream, err = zstd.NewReader(bytes.NewReader(s.raw), zstd.WithDecoderConcurrency(1))
	default:
		err = fmt.Errorf("unknown compression %d", uint32(s.method))
	}
	if err == nil {
		s.buffer = make([]byte, s.Size)
	}
	return err
}
