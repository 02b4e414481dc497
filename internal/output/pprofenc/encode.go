// Package pprofenc writes a profile in pprof's format, or builds pprof's own type, straight from its flat tables.
package pprofenc

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/output/parts"
)

// Field numbers of profile.proto's Profile. Those of the other messages are in the order of their fields.
const (
	fieldSampleType = 1 + iota
	fieldSample
	fieldMapping
	fieldLocation
	fieldFunction
	fieldString
	_ // drop_frames
	_ // keep_frames
	fieldTime
	fieldDuration
	fieldPeriodType
	fieldPeriod
	fieldComment
	fieldDefaultType
)

// How many of each message make a part. Parts are encoded and compressed in parallel.
const (
	samplesPerPart   = 8 << 10
	locationsPerPart = 16 << 10
	functionsPerPart = 4 << 10
)

type encoder struct {
	*model.Profile
	// The string table has the shared strings, and then two names for each function.
	shared  []string
	indexes map[string]uint64
	files   []uint64 // by function
	codes   []code   // by site
	labels  [][]byte // encoded, by thread
}

// Write writes the profile, gzipped. Its bytes do not depend on jobs.
func Write(w io.Writer, p *model.Profile, jobs int) (int64, error) {
	e := &encoder{Profile: p, shared: []string{""}, indexes: map[string]uint64{"": 0}}
	var out parts.List
	out.Add(e.head())
	split := func(n, size int, one func(b []byte, i int, scratch *scratch) []byte) {
		out.Split(n, size, func(b []byte, from, to int) []byte {
			var scratch scratch
			for i := from; i < to; i++ {
				b = one(b, i, &scratch)
			}
			return b
		})
	}
	split(p.Stacks.Len(), samplesPerPart, e.sample)
	split(len(p.Locations), locationsPerPart, e.location)
	split(len(p.Functions), functionsPerPart, e.function)
	return out.WriteGzip(w, jobs)
}

func (e *encoder) index(s string) uint64 {
	i, known := e.indexes[s]
	if !known {
		i = uint64(len(e.shared))
		e.shared, e.indexes[s] = append(e.shared, s), i
	}
	return i
}

// head encodes all but the samples, locations and functions, and prepares what those share.
func (e *encoder) head() (b []byte) {
	for i, c := range e.Columns {
		valueType := numbers(nil, e.index(c.Type), e.index(c.Unit))
		b = message(b, fieldSampleType, valueType)
		if i == e.Default {
			b = number(message(b, fieldPeriodType, valueType), fieldDefaultType, e.index(c.Type))
		}
	}
	b = number(b, fieldPeriod, uint64(e.Period))
	b = number(b, fieldDuration, uint64(e.Duration))
	if !e.Start.IsZero() {
		b = number(b, fieldTime, uint64(e.Start.UnixNano()))
	}
	for _, comment := range e.Comments {
		b = number(b, fieldComment, e.index(comment))
	}
	for i, m := range e.Mappings {
		flag := protowire.EncodeBool
		b = message(b, fieldMapping, numbers(nil, uint64(i+1), m.Start, m.Limit, m.Offset, e.index(m.File), e.index(m.BuildID),
			flag(m.Functions), flag(m.Lines), flag(m.Lines), flag(m.Inlines)))
	}

	e.labels = make([][]byte, len(e.Threads))
	for i := range e.Stacks.Len() {
		if thread := e.Stacks.At(i).Thread; e.labels[thread] == nil {
			t := e.Threads[thread]
			labels := e.idLabel(e.idLabel(nil, "pid", t.PID), "tid", t.TID)
			labels = message(labels, 3, numbers(nil, e.index("comm"), e.index(t.Comm)))
			if t.Cgroup != "" {
				labels = message(labels, 3, numbers(nil, e.index("cgroup"), e.index(t.Cgroup)))
			}
			e.labels[thread] = labels
		}
	}
	e.codes = make([]code, len(e.SiteLocations))
	for site, id := range e.SiteLocations {
		e.codes[site] = codeOf(id)
	}
	e.files = make([]uint64, len(e.Functions))
	for i := range e.Functions {
		e.files[i] = e.index(e.Functions[i].File)
	}
	for _, s := range e.shared {
		b = text(b, s)
	}
	return b
}

func (e *encoder) idLabel(b []byte, key string, id int32) []byte {
	var unit uint64
	if id == 0 { // pprof drops a zero that has no unit, and takes the key for the unit of the others
		unit = e.index(key)
	}
	return message(b, 3, numbers(nil, e.index(key), 0, uint64(id), unit))
}

type scratch struct {
	ids          []uint32
	outer, inner []byte
}

func (e *encoder) sample(b []byte, i int, s *scratch) []byte {
	stack := e.Stacks.At(i)
	if isEmpty(stack) {
		return b
	}
	s.ids, s.inner = e.Markers(s.ids[:0], stack), e.frames(s.inner, e.Stacks.Frames(stack))
	for _, id := range s.ids {
		s.inner = varint(s.inner, uint64(id))
	}
	s.outer, s.inner = message(s.outer[:0], 1, s.inner), s.inner[:0]
	for c := range e.Columns {
		s.inner = varint(s.inner, uint64(e.Columns[c].Value(stack)))
	}
	s.outer = append(message(s.outer, 2, s.inner), e.labels[stack.Thread]...)
	return message(b, fieldSample, s.outer)
}

// A code is a location id's varint, with its length in the top byte.
type code uint64

func codeOf(id uint32) code {
	var b [8]byte
	if id != 0 {
		b[7] = byte(binary.PutUvarint(b[:], uint64(id)))
	}
	return code(binary.LittleEndian.Uint64(b[:]))
}

// frames encodes the locations of some sites into b. They are most of a profile.
func (e *encoder) frames(b []byte, sites []uint32) []byte {
	b, n := slices.Grow(b[:0], 8*len(sites)), uint64(0)
	for _, site := range sites {
		c := uint64(e.codes[site])
		binary.LittleEndian.PutUint64(b[n:n+8], c)
		n += c >> 56
	}
	return b[:n]
}

func (e *encoder) location(b []byte, i int, s *scratch) []byte {
	l := &e.Locations[i]
	s.outer = numbers(s.outer[:0], uint64(i+1), uint64(l.Mapping), l.Address)
	for _, line := range e.LinesOf(l) {
		s.inner = numbers(s.inner[:0], uint64(line.Function), uint64(line.Number))
		s.outer = message(s.outer, 4, s.inner)
	}
	return message(b, fieldLocation, s.outer)
}

func (e *encoder) function(b []byte, i int, s *scratch) []byte {
	f, name := &e.Functions[i], uint64(len(e.shared)+2*i)
	system, systemName := name+1, f.SystemName
	if systemName == f.Name {
		system, systemName = name, ""
	}
	s.outer = numbers(s.outer[:0], uint64(i+1), name, system, e.files[i], uint64(f.StartLine))
	return text(text(message(b, fieldFunction, s.outer), f.Name), systemName)
}

// varint is protowire.AppendVarint, small enough to be inlined.
func varint(b []byte, v uint64) []byte {
	for ; v >= 0x80; v >>= 7 {
		b = append(b, byte(v)|0x80)
	}
	return append(b, byte(v))
}

func number(b []byte, field protowire.Number, v uint64) []byte {
	if v == 0 {
		return b
	}
	return varint(append(b, byte(protowire.EncodeTag(field, protowire.VarintType))), v)
}

// numbers appends fields 1, 2, 3 and so on.
func numbers(b []byte, values ...uint64) []byte {
	for i, v := range values {
		b = number(b, protowire.Number(i+1), v)
	}
	return b
}

func message(b []byte, field protowire.Number, body []byte) []byte {
	return append(varint(append(b, byte(protowire.EncodeTag(field, protowire.BytesType))), uint64(len(body))), body...)
}

func text(b []byte, s string) []byte {
	return protowire.AppendString(protowire.AppendTag(b, fieldString, protowire.BytesType), valid(s))
}

// valid makes a string UTF-8, which protobuf requires.
func valid(s string) string {
	if utf8.ValidString(s) { // which is much quicker to tell
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// isEmpty reports whether a stack has nothing left that would make a sample.
func isEmpty(s *stacks.Stack) bool { return s.Count == 0 && s.Weight == 0 }
