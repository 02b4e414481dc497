package jit

import (
	"bytes"
	"fmt"
)

// A Map is a perf-PID.map: names for ranges of addresses, without times.
type Map struct {
	data   []byte
	index  index
	nameAt []int // for each span, where its name begins in data

	tellsFrames bool

	badLines int
	firstBad int // line number
}

// ParseMap reads lines of hexadecimal start, hexadecimal size and name. It
// skips those that are anything else, which Err reports.
func ParseMap(data []byte) *Map {
	m := &Map{data: bytes.TrimPrefix(data, []byte("\uFEFF"))}
	const shortestLine = len("1 1 f\n")
	most := min(bytes.Count(m.data, []byte{'\n'}), len(m.data)/shortestLine) + 1
	spans := make([]span, 0, most)
	m.nameAt = make([]int, 0, most)
	for pos, number := 0, 1; pos < len(m.data); number++ {
		line := m.lineFrom(pos)
		start, rest, startOK := hexField(skipBlanks(line))
		size, name, sizeOK := hexField(rest)
		switch {
		case startOK && sizeOK && len(name) > 0 && start+size >= start:
			if size > 0 {
				spans = append(spans, span{start, start + size})
				m.nameAt = append(m.nameAt, pos+len(line)-len(name))
				m.tellsFrames = m.tellsFrames || tellsFrame(name)
			}
		case len(skipBlanks(line)) == 0:
		case len(name) == 0 && pos+len(line) == len(m.data):
			// The runtime was still writing this line.
		default:
			if m.badLines++; m.badLines == 1 {
				m.firstBad = number
			}
		}
		pos += len(line) + 1
	}
	m.index = newIndex(spans)
	return m
}

// Find returns the name and start of the function at addr. A map does not say when each
// entry held, so there is none where entries of different functions overlap.
func (m *Map) Find(addr uint64) (name string, start uint64, ok bool) {
	i := m.index.last(addr, len(m.nameAt))
	if i < 0 {
		return "", 0, false
	}
	if !m.index.agree(addr, 0, i, m.name) {
		return "", 0, false
	}
	return string(m.name(i)), m.index.spans[i].start, true
}

// Size returns the size of the last entry that holds addr, or 0.
func (m *Map) Size(addr uint64) uint64 {
	i := m.index.last(addr, len(m.nameAt))
	if i < 0 {
		return 0
	}
	return m.index.spans[i].end - m.index.spans[i].start
}

// TellsFrames reports whether any name shows how to unwind its code.
func (m *Map) TellsFrames() bool { return m.tellsFrames }

// Holds reports whether any entry holds addr.
func (m *Map) Holds(addr uint64) bool { return m.index.last(addr, len(m.nameAt)) >= 0 }

func (m *Map) name(i int) []byte { return bytes.TrimRight(m.lineFrom(m.nameAt[i]), " \t\r") }

// Err describes the lines that could not be read, or is nil.
func (m *Map) Err() error {
	switch m.badLines {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("line %d is not START SIZE NAME in hexadecimal, and was skipped", m.firstBad)
	}
	return fmt.Errorf("line %d is not START SIZE NAME in hexadecimal: %d such lines were skipped", m.firstBad, m.badLines)
}

func (m *Map) lineFrom(pos int) []byte {
	rest := m.data[pos:]
	if n := bytes.IndexByte(rest, '\n'); n >= 0 {
		return rest[:n]
	}
	return rest
}

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

// digitPlusOne is 0 for a byte that is not a hexadecimal digit.
var digitPlusOne = [256]uint8{
	'0': 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
	'A': 11, 12, 13, 14, 15, 16,
	'a': 11, 12, 13, 14, 15, 16,
}

// hexField reads a number and the blanks after it. strconv is several times slower.
func hexField(text []byte) (value uint64, rest []byte, ok bool) {
	if len(text) >= 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		text = text[2:]
	}
	n := 0
	for ; n < len(text) && digitPlusOne[text[n]] != 0; n++ {
		value = value<<4 | uint64(digitPlusOne[text[n]]-1)
	}
	rest = skipBlanks(text[n:])
	ended := n == len(text) || len(rest) < len(text)-n
	return value, rest, n > 0 && n <= 16 && ended
}
