package dwarfunwind

import "github.com/perfunwind/perfunwind/frame"

// A Rule is a Row cut down to the registers in frame.Core:
//
//	base = SP, FP or AltFP
//	CFA  = base + cfa, or the word there
//	PC   = [CFA + ra], or LR
//	FP   = [CFA + fp], or unchanged
//
// Other registers are lost. When a later frame needs one, take the same steps
// again with their Rows.
type Rule struct {
	cfa             int32
	ra, fp, alt, lr int16
	flags           uint16
	end             frame.End // if set, there is no step to take
	// Marks is the user's own, so that one cache probe yields all it needs.
	Marks uint8
}

const (
	fromFP = 1 << iota
	savesFP
	savesAlt
	fromAlt
	savesLR
	raInLR
	indirect     // the CFA is loaded
	raFromBase   // the return address's slot is relative to base, not to the CFA
	restFromBase // and so are the others'
	signal
	stops
	needsRow

	plain = fromFP | savesFP | savesAlt // what Cache.Run handles
)

// Stop returns a Rule that ends the walk.
func Stop(why frame.End) Rule { return Rule{flags: stops, end: why} }

// End returns why the rule ends the walk, or frame.Continue.
func (r *Rule) End() frame.End { return r.end }

// NeedsRow reports whether the Row did not fit, so that only it can take the step.
func (r *Rule) NeedsRow() bool { return r.flags&needsRow != 0 }

// Signal reports whether the step leads to an interrupted instruction and not to a return address.
func (r *Rule) Signal() bool { return r.flags&signal != 0 }

// FP reports whether the rule finds its frame by the frame pointer, and whether that is saved in the frame.
func (r *Rule) FP() (based, saved bool) { return r.flags&fromFP != 0, r.flags&savesFP != 0 }

// HasPoppedFP reports whether the frame pointer's slot is below the stack pointer, as after an epilogue has restored it.
func (r *Rule) HasPoppedFP() bool { return r.flags == savesFP && r.cfa+int32(r.fp) < 0 }

// IsFramed reports whether the rule is that of an ordinary frame with a frame pointer, and has no Marks.
func (r *Rule) IsFramed() bool { return r.flags == fromFP|savesFP && r.Marks == 0 }

// Rule reduces the row. If it does not fit, the result NeedsRow.
func (r *Row) Rule(abi *frame.ABI) Rule {
	if r.Reg(r.RA).How == Undefined {
		return Stop(frame.Root)
	}
	rule := Rule{cfa: r.CFA.Offset}
	fits := r.CFA.How == IsReg || r.CFA.How == AtReg
	if sp := r.Reg(abi.SP); sp.How != Same && sp != r.CFA && sp != (Loc{How: IsCFA}) {
		fits = false
	}
	switch base := r.CFA.Reg; {
	case base == abi.FP:
		rule.flags |= fromFP
	case base == abi.AltFP && base != frame.NoReg:
		rule.flags |= fromAlt
	case base != abi.SP:
		fits = false
	}
	if r.CFA.How == AtReg {
		rule.flags |= indirect
	}

	var fromCFA uint16 // which kinds of slot were relative to the CFA
	slot := func(reg uint8, saves, fromBase uint16) int16 {
		loc := r.Reg(reg)
		switch {
		case loc.How == Same:
			return 0
		case loc.How == AtCFA:
			fromCFA |= fromBase
		case loc.How == AtReg && loc.Reg == r.CFA.Reg:
			rule.flags |= fromBase
		default:
			fits = false
		}
		rule.flags |= saves
		fits = fits && loc.Offset == int32(int16(loc.Offset))
		return int16(loc.Offset)
	}
	rule.ra = slot(r.RA, 0, raFromBase)
	rule.fp = slot(abi.FP, savesFP, restFromBase)
	if rule.flags&savesFP == 0 {
		rule.fp = rule.ra // Cache.Run reads the slot either way
	}
	rule.alt = slot(abi.AltFP, savesAlt, restFromBase)
	if r.Reg(r.RA).How == Same {
		rule.flags |= raInLR
		fits = fits && r.RA == abi.LR
	}
	if r.Signal {
		if rule.flags |= signal; r.RA != abi.LR {
			rule.lr = slot(abi.LR, savesLR, restFromBase)
			fits = fits && (abi.LR == frame.NoReg || rule.flags&savesLR != 0) // a Rule cannot keep LR as it is
		}
	}
	if !fits || rule.flags&fromCFA != 0 {
		return Rule{flags: needsRow | rule.flags&signal, end: frame.NoUnwindInfo}
	}
	return rule
}

// Step turns a frame's core registers into its caller's, or says why it cannot
// and leaves them alone. It does not allocate.
func (r *Rule) Step(c *frame.Core, stack *frame.Stack) frame.End {
	if r.end != frame.Continue {
		return r.end
	}
	base := choose(r.flags&fromFP, c.FP, c.SP)
	if r.flags&fromAlt != 0 {
		base = c.AltFP
	}
	var ok bool
	cfa := base + uint64(r.cfa)
	if slot := cfa; r.flags&indirect != 0 {
		if cfa, ok = stack.Word(slot); !ok {
			return stack.Miss(slot)
		}
	}
	if r.flags&signal == 0 && (cfa < c.SP || cfa == c.SP && r.flags&raInLR == 0) {
		return frame.Corrupt
	}
	origin := func(fromBase uint16) uint64 {
		if r.flags&fromBase != 0 {
			return base
		}
		return cfa
	}

	ra := c.LR
	if slot := origin(raFromBase) + uint64(r.ra); r.flags&raInLR == 0 {
		if ra, ok = stack.Word(slot); !ok {
			return stack.Miss(slot)
		}
	} else if ra == 0 {
		return frame.NoUnwindInfo
	}
	restore := func(reg *uint64, saves uint16, offset int16) {
		slot := origin(restFromBase) + uint64(offset)
		if r.flags&saves != 0 && (r.flags&signal != 0 || !popped(slot, cfa, r.flags&restFromBase != 0, stack)) {
			*reg, _ = stack.Word(slot)
		}
	}
	c.PC, c.SP, c.LR = ra, cfa, 0
	restore(&c.FP, savesFP, r.fp)
	restore(&c.AltFP, savesAlt, r.alt)
	restore(&c.LR, savesLR, r.lr)
	return frame.Continue
}
