package sites

import "github.com/perfunwind/perfunwind/dwarfunwind"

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
