package sites

import (
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/dwarfunwind"
)

// A Memo keeps a value for each site, for one goroutine. The zero value is ready to use.
type Memo[T any] struct{ blocks []*[blockSize]T }

// Slot returns where a site's value is kept.
func (m *Memo[T]) Slot(id uint32) *T {
	i := int(id / blockSize)
	for len(m.blocks) <= i {
		m.blocks = append(m.blocks, nil)
	}
	if m.blocks[i] == nil {
		m.blocks[i] = new([blockSize]T)
	}
	return &m.blocks[i][id%blockSize]
}

// A SharedMemo keeps a number for each site, at first 0, for all goroutines. The zero value is ready to use.
type SharedMemo struct {
	blocks atomic.Pointer[[]*sharedBlock]
	mu     sync.Mutex
}

const sharedBlockSize = 4096

type sharedBlock [sharedBlockSize]atomic.Uint32

// Slot returns where a site's number is kept.
func (m *SharedMemo) Slot(id uint32) *atomic.Uint32 {
	i := int(id / sharedBlockSize)
	blocks := m.blocks.Load()
	if blocks == nil || i >= len(*blocks) {
		blocks = m.grow(i + 1)
	}
	return &(*blocks)[i][id%sharedBlockSize]
}

func (m *SharedMemo) grow(n int) *[]*sharedBlock {
	m.mu.Lock()
	defer m.mu.Unlock()
	var blocks []*sharedBlock
	if old := m.blocks.Load(); old != nil {
		blocks = *old
	}
	for len(blocks) < n {
		blocks = append(blocks, new(sharedBlock))
	}
	m.blocks.Store(&blocks)
	return &blocks
}

// Rows keeps the whole rows of the few sites whose rules are not enough, for one goroutine.
type Rows struct {
	table *Table
	rows  map[uint32]*dwarfunwind.Row
}

// NewRows returns a Rows for the table's sites.
func NewRows(table *Table) *Rows { return &Rows{table, map[uint32]*dwarfunwind.Row{}} }

// Of returns a site's row.
func (r *Rows) Of(id uint32) *dwarfunwind.Row {
	row := r.rows[id]
	if row == nil {
		row = &r.table.Description(id).Row
		r.rows[id] = row
	}
	return row
}
