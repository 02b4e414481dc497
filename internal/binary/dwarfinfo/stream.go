package dwarfinfo

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/base/work"
)

// largestHeld is the size above which .debug_info is streamed.
const largestHeld = 16 << 20

// A unitStream passes through one unit after another, and hands out the queries of those that were hit.
// It keeps little of the section in memory, whether that is inflated or mapped.
//
// Its units are their queries' own, and are gone once answered. A reference to another unit is
// read through the section as usual. If that is compressed, it then holds all up to that unit:
// little with dwz, whose shared units come first, and everything with LTO.
type unitStream struct {
	mu       sync.Mutex
	router   *router
	plain    io.Reader // nil if units are read in place
	offset   uint64
	released uint64 // the offset at which the file's pages were last given back
}

// answerStreaming has workers take turns at reading, each answering its query while another reads on.
func (d *Data) answerStreaming(r *router, jobs int, answer func(*query)) {
	s := &unitStream{router: r}
	if info := d.main.info.source; info.Compressed() {
		var err error
		if s.plain, err = info.Open(); err != nil {
			d.failf("section .debug_info: %w", err)
			return
		}
	}
	d.fail(0, work.Each(jobs, jobs, func(int) {
		var buffer []byte
		for q := s.next(&buffer); q != nil; q = s.next(&buffer) {
			answer(q)
		}
	}))
}

// next returns the next query, whose unit may lie in buffer, or nil at the end.
func (s *unitStream) next(buffer *[]byte) *query {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, o := s.router, s.router.data.main
	for s.offset < o.info.size && (r.unowned > 0 || r.nextHit(s.offset) < o.info.size) {
		u := &unit{object: o, offset: s.offset}
		s.offset = o.info.size // and stays so if reading faults
		// Once a reference has led ahead, the section holds what would only be inflated again.
		if s.plain != nil && o.hasScanned(u.offset) {
			s.plain = nil
		}
		if s.plain == nil {
			s.readInPlace(u)
		} else if err := s.inflate(u, buffer); err != nil {
			u.fail(err)
			break
		}
		if isPadding(u.data) {
			continue
		}
		if q := r.route(u); q != nil {
			return q
		}
	}
	return nil
}

func (s *unitStream) inflate(u *unit, buffer *[]byte) (err error) {
	if *buffer, err = readRecord(s.plain, (*buffer)[:0], u.object.info.size-u.offset); err == nil {
		u.data, s.offset = *buffer, u.offset+uint64(len(*buffer))
	}
	return err
}

// readInPlace skips the units that cannot matter. Damage then hides none that .debug_aranges lists.
func (s *unitStream) readInPlace(u *unit) {
	if u.offset-s.released > largestHeld {
		s.released = u.offset
		s.router.data.file.Release()
	}
	u.data, _, _ = u.object.info.record(u.offset)
	if s.offset = s.router.nextHit(u.offset + 1); s.router.unowned > 0 && u.data != nil {
		s.offset = min(s.offset, u.offset+uint64(len(u.data)))
	}
}

// readRecord appends a record that starts with its length, and may take up to limit bytes.
func readRecord(r io.Reader, b []byte, limit uint64) (_ []byte, err error) {
	read := func(n uint64) {
		const step = 1 << 20 // memory follows what is really there
		if err == nil && n > limit-uint64(len(b)) {
			err = errPastEnd
		}
		for ; n > 0 && err == nil; n -= min(n, step) {
			b = append(b, make([]byte, min(n, step))...)
			if _, err = io.ReadFull(r, b[len(b)-int(min(n, step)):]); err != nil {
				err = fmt.Errorf("section .debug_info: %w", err)
			}
		}
	}
	if read(4); err == nil && binary.LittleEndian.Uint32(b) == longLength {
		read(8)
	}
	c := cursor.New(b)
	length, _ := readLength(&c)
	read(length)
	return b, err
}
