package script

import (
	"strconv"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

const unknown = "[unknown]"

// frameLines returns the text of each location, by its id. Nearly all of the output is copies of these.
func frameLines(p *model.Profile, jobs int) ([][]byte, error) {
	const batch, room = 4 << 10, 128 << 10
	binaries := []string{unknown} // by mapping id
	for i := range p.Mappings {
		binaries = append(binaries, text.Plain(p.Mappings[i].Path()))
	}
	lines := make([][]byte, len(p.Locations)+1)
	err := work.Each(jobs, (len(p.Locations)+batch-1)/batch, func(n int) {
		var one, kept []byte
		for i := n * batch; i < min((n+1)*batch, len(p.Locations)); i++ {
			l := &p.Locations[i]
			one = appendLocation(one[:0], p, l, binaries[l.Mapping])
			if len(one) > cap(kept)-len(kept) {
				kept = make([]byte, 0, max(room, len(one)))
			}
			kept = append(kept, one...)
			lines[i+1] = kept[len(kept)-len(one):]
		}
	})
	return lines, err
}

// appendLocation appends a line for each call at a location, the innermost first.
func appendLocation(b []byte, p *model.Profile, l *model.Location, binary string) []byte {
	address := l.Address // in the kernel, one that gives nothing away
	if l.Mapping != 0 && !p.Mappings[l.Mapping-1].Kernel {
		address = p.Mappings[l.Mapping-1].FileOffset(address)
	}
	line := func(name, where string) {
		b = append(padded(append(b, '\t'), address, 16, "                "), ' ')
		b = append(b, name...)
		if offset, ok := l.InFunction(); ok {
			b = strconv.AppendUint(append(b, "+0x"...), offset, 16)
		}
		b = append(append(append(b, " ("...), where...), ")\n"...)
	}
	calls := p.LinesOf(l)
	if len(calls) == 0 {
		line(unknown, binary)
	}
	for i, call := range calls {
		where := "inlined"
		if i == len(calls)-1 {
			where = binary
		}
		line(text.Plain(p.Functions[call.Function-1].Name), where)
	}
	return b
}
