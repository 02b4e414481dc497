package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// Marks on a Rule, each of which takes its frame off the fast path.
const (
	markRoot    = 1 << iota // main, or a thread's entry in libc
	markDoubted             // inferred from instructions: the caller's call must be able to lead here
	markRecord              // the frame pointer must be seen to point at the frame's record
	markChain               // JIT code: follow the frame pointer
	// Never on rules, only on the step that led to a frame:
	markTrack   // the walker is keeping every step
	markScanned // it was a guess
	markLoose   // it left SP unknown
)

// A description is how to unwind from a site, and where that came from.
type description struct {
	place  place
	row    dwarfunwind.Row
	fresh  dwarfunwind.Row // may replace row; as a local it would be allocated each time
	abi    *frame.ABI
	end    frame.End // if set, there is no row
	source string
	marks  uint8
	shift  int8
}

func (d *description) rule() dwarfunwind.Rule {
	rule := dwarfunwind.Stop(d.end)
	if d.end == frame.Continue {
		rule = d.row.Rule(d.abi)
	}
	rule.Marks = d.marks
	return rule
}

// resolve works out how to unwind from a site. It runs once for each, but for
// the few whose whole row is needed later.
func (s *Sites) resolve(site Site, d *description) {
	m := site.Module
	*d = description{end: frame.NoUnwindInfo}
	switch {
	case site.Kind == Function:
	case m.IsJIT():
		if s.method != Tables {
			d.fromJIT(site)
		}
	case m.Kind == module.File || m.Kind == module.VDSO:
		m.Guard(func() {
			var end frame.End
			if d.place, end = site.place(); end == frame.Continue {
				d.abi = d.place.Arch.ABI()
				end = d.choose(&d.place, m, s.method != Tables)
			}
			d.end = end
		})
	}
}

// choose tries the methods in the order in which they can be trusted.
func (d *description) choose(p *place, m *module.Module, infer bool) frame.End {
	if f, ok := p.Go.Find(p.addr); ok {
		if end, ok := d.fromGo(p, &f); ok {
			d.source = sourceGo
			return end
		}
	}
	if p.IsRoot(p.addr) || m.IsLibc() && startsThreads(p) {
		d.marks |= markRoot
	}
	// ARM's tables run on over whatever follows, so code that is known by sight goes first there.
	isARM := d.abi.LR != frame.NoReg
	if isARM && d.bySight(p) {
		return d.keepSighted(p, infer)
	}
	source, start, end := tableRow(p.Binary, p.addr, &d.row)
	switch {
	case source != "" && d.row.Signal:
		d.source = source
		d.nameReturnAddress(p)
		return frame.Continue
	case source != "" && start == p.Entry && start != 0 && source != sourceEHABI, source == "" && inEntry(p):
		d.source = "the program's entry"
		return frame.Root
	case source == "" && p.kind == Return && p.Code.EndsThread(p.pc):
		d.source = "the start of a thread"
		return frame.Root
	case m.IsLibc() && (source == "" || end == p.pc&^p.thumb()) && isPlanted(p):
		d.source = "the start of a context"
		d.nameReturnAddress(p)
		return frame.Root
	case source != "":
		d.source = source
		return d.checkTable(p, infer)
	case !isARM && d.bySight(p):
		return d.keepSighted(p, infer)
	case infer && d.fromCode(p, false):
		return frame.Continue
	}
	return d.undescribed()
}

// keepSighted accepts a row from bySight. Where only tables may be used, it must be
// that of a signal trampoline which has one, if only up to its system call.
func (d *description) keepSighted(p *place, infer bool) frame.End {
	if infer {
		return frame.Continue
	}
	d.source, _, _ = tableRow(p.Binary, p.addr+uint64(d.shift), &d.fresh)
	if d.source == "" || !d.row.Signal {
		return d.undescribed()
	}
	return frame.Continue
}

func (d *description) undescribed() frame.End {
	d.source = "nothing"
	return frame.NoUnwindInfo
}

// checkTable looks at the instructions where a table's row can be stale. They replace
// the row or, if only tables may be used, end the walk rather than let it go wrong.
func (d *description) checkTable(p *place, infer bool) frame.End {
	isARM := d.abi.LR != frame.NoReg
	var correct func(*description, *place)
	switch {
	case p.kind == Exact && (isARM || isRealigned(&d.row, d.abi)):
		correct = (*description).refresh
	case isARM && d.row.Reg(d.row.RA).How == dwarfunwind.Same:
		correct = (*description).afterOutlined
	default:
		return frame.Continue
	}
	if infer {
		correct(d, p)
		return frame.Continue
	}
	actual := *d
	correct(&actual, p)
	if contradicts(&actual.row, &d.row) {
		return d.undescribed()
	}
	return frame.Continue
}

// contradicts reports whether two rows cannot both be right. Those that go by different registers can.
func contradicts(a, b *dwarfunwind.Row) bool {
	return a.CFA.Reg == b.CFA.Reg && a.CFA != b.CFA ||
		(a.Reg(a.RA).How == dwarfunwind.Same) != (b.Reg(b.RA).How == dwarfunwind.Same)
}

const (
	sourceEHABI = ".ARM.exidx"
	sourceGo    = "Go's tables"
)

// tableRow looks an address up in the unwind tables. It returns which had it, or "", and the range of the entry.
func tableRow(b *module.Binary, addr uint64, row *dwarfunwind.Row) (source string, start, end uint64) {
	if fde, section, ok := b.FDE(addr); ok && fde.Row(addr, row) == nil {
		return section, fde.Start, fde.End
	}
	if b.EHABI != nil {
		if e, ok := b.EHABI.Find(addr); ok && e.Row(row) == nil {
			return sourceEHABI, e.Start, e.End
		}
	}
	return "", 0, 0
}

// nameReturnAddress is for a return address that was put on the stack by something other than a call.
func (d *description) nameReturnAddress(p *place) {
	if p.kind == Return {
		d.shift = int8(back(p.Arch))
	}
}

// bySight recognises signal trampolines and PLT stubs, which often have no tables.
func (d *description) bySight(p *place) bool {
	if past, ok := p.Code.Sigreturn(p.pc&^p.thumb(), &d.row); ok {
		if f, known := p.Function(p.addr); !past || !known || f.Start != p.addr {
			d.source = "signal trampoline"
			if d.nameReturnAddress(p); past {
				d.shift = -1
			}
			return true
		}
	}
	if _, ok := p.Stub(p.addr); ok && p.kind == Exact {
		d.source, d.row = "PLT stub", p.Code.InStub(p.pc).Row
		return true
	}
	return false
}

// refresh replaces a table's row in the innermost frame, where it can be stale:
// EHABI describes no prologue or epilogue, clang 14 on arm64 neither, and GCC
// is off by an instruction or two where it realigns the stack.
func (d *description) refresh(p *place) {
	if d.row.Reg(d.row.RA).How == dwarfunwind.Undefined {
		return
	}
	atCall := func(addr uint64, row *dwarfunwind.Row) bool {
		source, _, _ := tableRow(p.Binary, addr, row)
		return source != "" && row.Reg(row.RA).How != dwarfunwind.Same // see afterOutlined
	}
	if p.Code.Forward(insn.Query{PC: p.pc, End: p.end(), AtCall: atCall}, &d.fresh) {
		// In a prologue, the slot that the epilogue loads the CFA from is not written yet.
		if d.abi.LR != frame.NoReg || d.row.CFA.How != dwarfunwind.IsReg || d.fresh.CFA.How != dwarfunwind.AtReg {
			d.row, d.source = d.fresh, d.source+" and instructions"
		}
	} else if entry, end, ok := p.entry(); ok && d.source == sourceEHABI {
		if built, ok := p.Code.FromEntry(entry, end, p.pc); ok {
			d.row, d.source = built.Row, "instructions"
		}
	}
}

// afterOutlined replaces a row that has the return address in the link register
// during a call. That is how clang describes a leaf that calls a piece outlined
// from it, with the address put aside in a register that the piece leaves alone.
func (d *description) afterOutlined(p *place) {
	if p.Code.Forward(insn.Query{PC: p.pc, End: p.end()}, &d.fresh) {
		d.row, d.source = d.fresh, "instructions"
		d.marks |= markDoubted
	}
}

// isRealigned reports whether a row is from the prologue or epilogue of a
// frame that GCC realigned, which keeps its CFA in a scratch register.
func isRealigned(row *dwarfunwind.Row, abi *frame.ABI) bool {
	return row.Reg(abi.FP).How == dwarfunwind.AtReg && !row.Signal
}

// fromCode proves the frame of code that has no tables from its instructions.
//
// On ARM, any frame that stepping can prove is accepted. On x86, where
// instructions cannot be told from data or from the next function as surely, a
// caller's frame is accepted only if it has a frame pointer, or as a guess.
func (d *description) fromCode(p *place, guess bool) bool {
	anyFrame := guess || p.kind == Exact || d.abi.LR != frame.NoReg
	ahead := p.Code.Forward(insn.Query{PC: p.pc, AfterCall: p.kind == Return, End: p.end()}, &d.row)
	proved := ahead && (anyFrame || d.row.CFA.Reg == d.abi.FP)
	// A prologue that keeps SP in a scratch register, as APCS does, is clearer from its start.
	if scratch := d.abi.Preserved>>d.row.CFA.Reg&1 == 0; !proved || scratch {
		built, ok := p.frameFromEntry(!proved)
		if ok && (anyFrame || built.Layout != nil) {
			d.row, proved = built.Row, true
		}
	}
	if record := (dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: int32(-2 * d.abi.WordSize)}); !proved && ahead {
		// An epilogue need not use the frame pointer that the prologue set up.
		if proved = d.row.Reg(d.abi.FP) == record; proved {
			d.marks |= markRecord
		}
	}
	if proved {
		d.source = "instructions"
		d.marks |= markDoubted
	}
	return proved
}

// frameFromEntry steps to a place from the start of its function. lastResort also allows the ways that do not get there.
func (p *place) frameFromEntry(lastResort bool) (insn.Frame, bool) {
	entry, end, ok := p.entry()
	if !ok {
		if lastResort && p.kind == Return {
			return p.Code.FromPush(p.pc)
		}
		return insn.Frame{}, false
	}
	built, ok := p.Code.FromEntry(entry, end, p.instruction())
	if !ok && p.kind == Return {
		// Only a switch leads here. A call is past the prologue, if that builds a frame record.
		built, ok = p.Code.Prologue(entry, end)
	}
	if !ok && lastResort && p.Arch.ABI().LR != frame.NoReg {
		built, ok = p.Code.AtSwitch(entry, end)
	}
	return built, ok
}

// inEntry reports whether a place without tables is in the code at the binary's entry point.
func inEntry(p *place) bool {
	const size = 128 // the loader's has several labels, and no symbol when stripped
	if p.Entry == 0 {
		return false
	}
	f, known := p.Function(p.addr)
	end := p.Entry + size
	switch {
	case known && f.Sized:
		return f.Start == p.Entry
	case known && f.Start == p.Entry:
		end = f.End // it may stretch over functions whose symbols are gone
	case p.addr-p.Entry >= size:
		return false
	}
	built, _ := p.Code.FromEntry(p.Entry|p.thumb(), end, p.instruction())
	return built.Reached
}

// isPlanted reports whether a return address is a function's first instruction
// with no call before it, as makecontext leaves at the root of a coroutine.
func isPlanted(p *place) bool {
	start := p.pc &^ p.thumb()
	if fde, _, ok := p.FDE(start); p.kind != Return || !ok || fde.Start != start || fde.IsSignal() {
		return false
	}
	_, afterCall := p.Code.CallBefore(p.pc)
	return !afterCall
}

// startsThreads recognises the callers of main and of a thread's function in a
// libc without symbols: they call through a pointer, and never return.
func startsThreads(p *place) bool {
	if p.kind != Return || p.HasSymtab() {
		return false
	}
	call, ok := p.Code.CallBefore(p.pc)
	if !ok || !call.Indirect || call.Target != 0 {
		return false
	}
	var row dwarfunwind.Row
	fde, _, ok := p.FDE(p.addr)
	if !ok { // 32-bit ARM keeps its CFI in the debug file
		return p.Arch == frame.ARM && !p.Code.Forward(insn.Query{PC: p.pc, AfterCall: true}, &row)
	}
	for t := range p.Code.Transfers(fde.Start|p.thumb(), fde.End) {
		if t.Kind == insn.Return {
			return false
		}
	}
	// Nor do they leave by a tail call.
	return !p.Code.Forward(insn.Query{PC: p.pc, AfterCall: true, End: fde.End}, &row)
}
