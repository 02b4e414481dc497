package elffile

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

const inflateStep = 64 << 10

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

	file   *File
	raw    []byte
	rawAt  int                 // in the file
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
	s.file, s.rawAt = f, int(h.Offset)+c.Pos()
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
		if s.stream, err = s.Open(); err == nil {
			s.buffer = make([]byte, s.Size)
		}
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
