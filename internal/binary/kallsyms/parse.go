package kallsyms

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Parse reads lines of address, type, name and, for a module's symbol,
// "[module]". The table refers to data.
//
// A line that is anything else is an error, unless it is the last and was cut
// short: without it, its function would take the name of the one before.
func Parse(data []byte) (*Table, error) {
	if uint64(len(data)) > math.MaxUint32 {
		return nil, errors.New("too large to be kallsyms")
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	t := &Table{data: data, moduleIDs: map[string]uint16{}}
	const shortestLine = len("c0000000 t f\n")
	t.kernel = make([]symbol, 0, min(bytes.Count(data, []byte{'\n'}), len(data)/shortestLine)+1)
	var (
		anyAddress uint64
		sorted     = true
		previous   uint64
		lastModule []byte
		id         uint16
	)
	for pos, number := 0, 0; pos < len(data); {
		line, start := data[pos:], pos
		if n := bytes.IndexByte(line, '\n'); n >= 0 {
			line = line[:n]
		}
		pos += len(line) + 1
		number++

		addr, nameAt := readAddress(line)
		if nameAt == 0 || len(line) > math.MaxUint16 {
			if pos > len(data) && len(line) < addressAndType || len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			return nil, fmt.Errorf("line %d is not ADDRESS TYPE NAME: %.60q", number, line)
		}
		anyAddress |= addr
		name, module := splitModule(line[nameAt:])
		// ARM's mapping symbols and the assembler's labels lie within functions.
		if len(name) == 0 || name[0] == '$' || bytes.HasPrefix(name, []byte(".L")) {
			continue
		}
		s := symbol{addr: addr, nameAt: uint32(start + nameAt), nameLen: uint16(len(name))}
		if module == nil {
			sorted, previous = sorted && addr >= previous, addr
			t.kernel = append(t.kernel, s)
			continue
		}
		if !bytes.Equal(module, lastModule) {
			if len(t.moduleStarts) == math.MaxUint16 {
				return nil, fmt.Errorf("line %d: too many modules", number)
			}
			id, lastModule = t.addModule(string(module)), module
		}
		s.module = id
		t.addModuleSymbol(s)
	}
	switch {
	case len(t.kernel)+len(t.modules) == 0:
		return nil, errors.New("no symbols")
	case anyAddress == 0:
		return nil, errors.New("every address is zero: read /proc/kallsyms as root, or set kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to 1 or less")
	case !sorted:
		sortSymbols(t.kernel)
	}
	t.findText()
	return t, nil
}

const addressAndType = len("ffffffff81000000 T ")

// readAddress reads a line's address, and returns where the name begins, or 0.
func readAddress(line []byte) (addr uint64, nameAt int) {
	digits := 16
	if len(line) > 8 && line[8] == ' ' {
		digits = 8
	}
	if len(line) < digits+3 || line[digits] != ' ' || line[digits+2] != ' ' {
		return 0, 0
	}
	for at := 0; at < digits; at += 8 {
		n, ok := hexWord(binary.BigEndian.Uint64(line[at:]))
		if !ok {
			return 0, 0
		}
		addr = addr<<32 | n
	}
	return addr, digits + 3
}

// hexWord decodes the eight hexadecimal digits in a word at once.
func hexWord(text uint64) (n uint64, ok bool) {
	const each = 0x0101010101010101
	// Adding 0x80-c to a byte of ASCII sets its top bit if it is c or more.
	lower := text | 0x20*each
	isDigit := (text + (0x80-'0')*each) &^ (text + (0x7f-'9')*each)
	isLetter := (lower + (0x80-'a')*each) &^ (lower + (0x7f-'f')*each)
	n = text&(0x0f*each) + isLetter>>7&each*9
	n = (n | n>>4) & 0x00ff00ff00ff00ff
	n = (n | n>>8) & 0x0000ffff0000ffff
	n = (n | n>>16) & 0xffffffff
	return n, (isDigit|isLetter)&^text&(0x80*each) == 0x80*each
}

// splitModule splits "name\t[module]". The module is nil for the kernel proper.
func splitModule(text []byte) (name, module []byte) {
	text = trimBlanks(text)
	if n := len(text) - 1; n > 0 && text[n] == ']' {
		if open := bytes.LastIndexByte(text, '['); open >= 0 && open+1 < n {
			return trimBlanks(text[:open]), text[open+1 : n]
		}
	}
	return text, nil
}

func trimBlanks(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func (t *Table) addModule(name string) uint16 {
	name = canonical(name)
	id, ok := t.moduleIDs[name]
	if !ok {
		t.moduleStarts = append(t.moduleStarts, 0)
		id = uint16(len(t.moduleStarts))
		t.moduleIDs[name] = id
	}
	return id
}

func (t *Table) addModuleSymbol(s symbol) {
	t.modules = append(t.modules, s)
	if start := &t.moduleStarts[s.module-1]; t.isText(s) && (*start == 0 || s.addr < *start) {
		*start = s.addr
	}
}
