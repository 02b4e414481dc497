package dwarfinfo

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/perfunwind/perfunwind/internal/cursor"
	"github.com/perfunwind/perfunwind/internal/work"
)

// largestHeld is the size above which a compressed .debug_info is streamed, and not held inflated.
const largestHeld = 16 << 20

// A unitStream inflates one unit after another, and hands out the queries of those that were hit.
//
// Its units are their queries' own, and are gone once answered. A reference to another
// unit is read through the section as usual, which then holds all up to that unit.
// That is little with dwz, whose shared units come first, and everything with LTO.
type unitStream struct {
	mu        sync.Mutex
	router    *router
	plain     io.Reader
	offset    uint64
	overtaken bool
}

// answerStreaming has workers take turns at inflating, each answering its query while another inflates on.
func (d *Data) answerStreaming(r *router, jobs int, answer func(*query)) {
	plain, err := d.main.info.source.Open()
	if err != nil {
		d.failf("section .debug_info: %w", err)
		return
	}
	s := &unitStream{router: r, plain: plain}
	d.fail(0, work.Each(jobs, jobs, func(int) {
		var buffer []byte
		for q := s.next(&buffer); q != nil; q = s.next(&buffer) {
			answer(q)
		}
	}))
}

// next returns the next query, whose unit lies in buffer, or nil at the end.
func (s *unitStream) next(buffer *[]byte) *query {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.router.data.main
	for s.offset < o.info.size && s.router.wantsFrom(s.offset) {
		u := &unit{object: o, offset: s.offset}
		s.offset = o.info.size // and stays so if reading fails
		if err := s.read(u, buffer); err != nil {
			u.fail(err)
			break
		}
		if s.offset = u.offset + uint64(len(u.data)); isPadding(u.data) {
			continue
		}
		if q := s.router.route(u); q != nil {
			return q
		}
	}
	return nil
}

// read gives a unit its data.
func (s *unitStream) read(u *unit, buffer *[]byte) (err error) {
	o := u.object
	// Once a reference has led ahead, the section holds what would only be inflated again.
	if s.overtaken = s.overtaken || o.hasScanned(u.offset); !s.overtaken {
		*buffer, err = readRecord(s.plain, (*buffer)[:0], o.info.size-u.offset)
		u.data = *buffer
	} else if u.data, _, _ = o.info.record(u.offset); u.data == nil {
		err = errPastEnd
	}
	return err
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
