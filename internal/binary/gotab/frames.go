package gotab

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
)

// maxInlineDepth ends an inline tree that leads in a circle. Real ones stay below 20.
const maxInlineDepth = 256

// Lookup returns the calls at each address, innermost first, as runtime/pprof reports
// them, or nil if no function covers it. StartLine is 0 before Go 1.20. Without
// inlines there is one frame: the covering function, at its own line. If the
// addresses are sorted, each function's tables are decoded once.
//
// The runtime leaves wrappers (generated methods, ABI adapters, the closures
// of go and defer statements) out of its profiles, and PGO expects the call
// sites that result. So a wrapper is left out here too, both when it was
// inlined and when its callee was inlined into it. Only where that would leave
// no frame does the covering function stay; Func.Wrapper tells a caller that
// wants to drop it.
func (t *Table) Lookup(addrs []uint64, inlines bool) [][]dwarfinfo.Frame {
	const blockSize = 512 // frames allocated at a time
	r := resolver{names: textCache{}, paths: textCache{}}
	var frames, block []dwarfinfo.Frame
	result := make([][]dwarfinfo.Frame, len(addrs))
	for i, addr := range addrs {
		if addr < r.fn.Start || addr >= r.fn.End {
			fn, ok := t.Find(addr)
			if !ok {
				continue
			}
			r.enter(&fn)
		}
		frames = r.appendFrames(frames[:0], addr-r.fn.Start, inlines)
		if cap(block) < len(frames) {
			block = make([]dwarfinfo.Frame, 0, len(frames)+min(len(addrs)-i-1, blockSize))
		}
		block = append(block, frames...)
		result[i], block = slices.Clip(block), block[len(block):]
	}
	return result
}

// A resolver turns offsets in one function at a time into frames.
type resolver struct {
	fn                  Func
	files, lines, calls pcTable
	names, paths        textCache
}

// A textCache shares the copies of one table's strings, by offset.
type textCache map[uint32]string

func (c textCache) get(table []byte, offset uint32) string {
	s, ok := c[offset]
	if !ok {
		s = text(table, offset)
		c[offset] = s
	}
	return s
}

func (r *resolver) enter(fn *Func) {
	r.fn = *fn
	r.files.reset(fn.module.decoder(fn.record.fileTable))
	r.lines.reset(fn.module.decoder(fn.record.lineTable))
	r.calls.reset(fn.module.decoder(fn.record.inlineTable))
}

// appendFrames appends at least one frame to an empty slice.
func (r *resolver) appendFrames(frames []dwarfinfo.Frame, offset uint64, inlines bool) []dwarfinfo.Frame {
	m := r.fn.module
	for range maxInlineDepth {
		index := r.calls.at(offset)
		if index < 0 {
			break
		}
		call, ok := m.inlinedCall(r.fn.record.inlineTree, index)
		if !ok || uint64(call.site) >= r.fn.End-r.fn.Start {
			break
		}
		if inlines && !m.isWrapper(call.id) {
			frames = append(frames, r.frame(r.names.get(m.names, call.name), call.startLine, offset))
		}
		offset = uint64(call.site)
	}
	if r.fn.Wrapper && len(frames) > 0 {
		return frames
	}
	return append(frames, r.frame(r.fn.Name, r.fn.record.startLine, offset))
}

// frame returns the frame of a function at the source position of an offset.
func (r *resolver) frame(name string, startLine int32, offset uint64) dwarfinfo.Frame {
	frame := dwarfinfo.Frame{Name: name, StartLine: int(startLine)}
	if file, line := r.files.at(offset), r.lines.at(offset); file >= 0 && line >= 0 {
		m := r.fn.module
		frame.File = r.paths.get(m.files, r.fn.fileOffset(file))
		frame.Line = int(line)
	}
	return frame
}
