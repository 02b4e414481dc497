package firefox

import (
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/parts"
)

// A document is JSON whose long arrays are encoded later, in parallel.
type document struct {
	parts   parts.List
	pending []byte // what follows the parts
}

// A cell appends the value in a row of a column.
type cell func(b []byte, row int) []byte

// A column is one of the parallel arrays that make a table.
type column struct {
	name string
	cell cell
}

const (
	rowsPerPart = 32 << 10
	fewRows     = 256 // not worth a part of their own
)

func (d *document) text(s string) { d.pending = append(d.pending, s...) }

// finish returns all the parts.
func (d *document) finish() parts.List {
	d.parts.Add(d.pending)
	d.pending = nil
	return d.parts
}

func (d *document) array(rows int, cell cell) {
	encode := func(b []byte, from, to int) []byte {
		for row := from; row < to; row++ {
			if row > 0 {
				b = append(b, ',')
			}
			b = cell(b, row)
		}
		return b
	}
	d.text("[")
	if rows <= fewRows {
		d.pending = encode(d.pending, 0, rows)
	} else {
		d.finish()
		d.parts.Split(rows, rowsPerPart, encode)
	}
	d.text("]")
}

// table adds a member that is a table. Others must come before it in its object.
func (d *document) table(name string, rows int, columns ...column) {
	d.openTable(name, rows, columns...)
	d.text("}")
}

// openTable is table without the closing brace.
func (d *document) openTable(name string, rows int, columns ...column) {
	d.text(`,"` + name + `":{"length":` + strconv.Itoa(rows))
	for _, c := range columns {
		d.text(`,"` + c.name + `":`)
		d.array(rows, c.cell)
	}
}

func constant(name, value string) column {
	return column{name, func(b []byte, _ int) []byte { return append(b, value...) }}
}

func numbers(name string, value func(row int) int) column {
	return column{name, func(b []byte, row int) []byte { return strconv.AppendInt(b, int64(value(row)), 10) }}
}

// optional is a column in which a negative number stands for null.
func optional(name string, value func(row int) int) column {
	return column{name, func(b []byte, row int) []byte { return appendOptional(b, value(row)) }}
}

func appendOptional(b []byte, n int) []byte {
	if n < 0 {
		return append(b, "null"...)
	}
	return strconv.AppendInt(b, int64(n), 10)
}

// appendMilliseconds is exact to the nanosecond, and much quicker than formatting a float.
func appendMilliseconds(b []byte, nanoseconds uint64) []byte {
	b = strconv.AppendUint(b, nanoseconds/1e6, 10)
	fraction := uint32(nanoseconds % 1e6)
	if fraction != 0 {
		b = append(b, '.')
	}
	for ; fraction != 0; fraction = fraction % 1e5 * 10 {
		b = append(b, byte('0'+fraction/1e5))
	}
	return b
}

var escaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

func appendString(b []byte, s string) []byte {
	return append(append(append(b, '"'), escaper.Replace(text.Plain(s))...), '"')
}

func quoted(s string) string { return string(appendString(nil, s)) }
