package gotab

import (
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// The first word of the header, by the release that introduced its format.
// Go 1.20 added start lines to functions and to inlined calls.
const (
	magic118 = 0xfffffff0
	magic120 = 0xfffffff1
)

// A module is the tables of one linked Go program, under their header
// (runtime.pcHeader). Each slice runs on to the end of its segment.
type module struct {
	magic   uint32
	quantum uint64 // the unit of code offsets in pc tables
	count   int    // of functions
	text    uint64 // runtime.text, where code offsets count from

	names     []byte // funcnametab
	unitFiles []byte // cutab: offsets in files, a run for each compilation unit
	files     []byte // filetab
	pcTables  []byte // pctab
	funcs     []byte // count+1 pairs of code offset and record offset, then the records
	funcData  []byte // go:func.*, which holds the inline trees

	namesAddr, funcsAddr uint64
	wrapperID            uint8
}

const funcPairSize = 8

// parseHeader returns the tables under the header that starts data, or nil if
// none does. The header does not tell text and funcData.
func parseHeader(data []byte, addr uint64, wordSize int) *module {
	c := cursor.New(data)
	m := &module{magic: c.U32()}
	padding := c.U16()
	m.quantum = uint64(c.U8())
	if m.magic != magic118 && m.magic != magic120 || padding != 0 || m.quantum == 0 || int(c.U8()) != wordSize {
		return nil
	}
	count := c.Uint(wordSize)
	c.Array(2, wordSize) // the number of files, and until Go 1.25 runtime.text
	table := func() ([]byte, uint64) {
		offset := c.Uint(wordSize)
		at := cursor.At(data, offset)
		return at.Rest(), addr + offset
	}
	m.names, m.namesAddr = table()
	m.unitFiles, _ = table()
	m.files, _ = table()
	m.pcTables, _ = table()
	m.funcs, m.funcsAddr = table()
	if !c.OK() || count >= uint64(len(m.funcs)/funcPairSize) {
		return nil
	}
	m.count = int(count)
	return m
}

// entry returns the code offset of a function, or for m.count the end of the last.
func (m *module) entry(i int) uint64 { return uint64(element(m.funcs, 2*uint64(i))) }

// A record is the parts of a runtime._func that are of use here.
type record struct {
	name, unit uint32 // an offset in names, and an index in unitFiles
	startLine  int32
	id, flags  uint8

	spTable, fileTable, lineTable, inlineTable uint32 // offsets in pcTables
	inlineTree                                 uint32 // an offset in funcData
}

func (m *module) record(i int) (record, bool) {
	const pcdataInlTreeIndex, funcdataInlTree = 2, 3
	var r record
	c := cursor.At(m.funcs, uint64(element(m.funcs, 2*uint64(i)+1)))
	c.Skip(4) // the code offset again
	r.name = c.U32()
	c.Skip(8) // args, deferreturn
	r.spTable, r.fileTable, r.lineTable = c.U32(), c.U32(), c.U32()
	numPCData := c.U32()
	r.unit = c.U32()
	if m.magic != magic118 {
		r.startLine = int32(c.U32())
	}
	r.id, r.flags = c.U8(), c.U8()
	c.Skip(1)
	numFuncData := c.U8()
	r.inlineTable = element(c.Array(uint64(numPCData), 4), pcdataInlTreeIndex)
	r.inlineTree = element(c.Array(uint64(numFuncData), 4), funcdataInlTree)
	return r, c.OK()
}

// An inlinedCall is a node of a function's inline tree.
type inlinedCall struct {
	id        uint8
	name      uint32
	site      uint32 // the offset of an instruction that has the call's position
	startLine int32
}

func (m *module) inlinedCall(tree uint32, index int32) (inlinedCall, bool) {
	var call inlinedCall
	c := cursor.At(m.funcData, uint64(tree))
	if m.magic == magic118 {
		c.Array(uint64(index), 20)
		c.Skip(2) // parent
		call.id = c.U8()
		c.Skip(9) // padding, file, line
		call.name, call.site = c.U32(), c.U32()
	} else {
		c.Array(uint64(index), 16)
		call.id = c.U8()
		c.Skip(3)
		call.name, call.site, call.startLine = c.U32(), c.U32(), int32(c.U32())
	}
	return call, c.OK()
}

// findWrapperID returns the function id that marks wrappers, or 0. It differs
// by release, but runtime.deferreturn always has it, and comes early in every program.
func (m *module) findWrapperID() uint8 {
	const name = "runtime.deferreturn\x00"
	for i := range m.count {
		r, _ := m.record(i)
		if c := cursor.At(m.names, uint64(r.name)); string(c.Bytes(uint64(len(name)))) == name {
			return r.id
		}
	}
	return 0
}

func (m *module) isWrapper(id uint8) bool { return id != 0 && id == m.wrapperID }
