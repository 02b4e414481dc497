package insn

// What follows a call that never returns is another block, or another function. Without a link
// register nothing at a return shows that a path went that way, so its calls have to be judged.

// A Layout is what a binary says about its code, beyond the instructions.
type Layout interface {
	// EndsFunction reports whether a function is known to end at a return address. next is past any padding there.
	EndsFunction(ra, next uint64) bool
	// NeverReturns reports whether a call or jump is to an imported function that is declared not to return.
	NeverReturns(t Transfer) bool
}

// JudgingCalls returns the same code, in which a path goes past a call only if that may return.
func (c *Code) JudgingCalls(layout Layout) *Code {
	const depth = 3 // die calls vdie, which calls exit
	judging := *c
	judging.layout = layout
	judging.depth = depth
	judging.checksAlignment = true
	return &judging
}

// CallAlignment is that of SP at a call of code that the compiler cannot see.
const CallAlignment = 16

// An outcome is how a call ends.
type outcome struct {
	never  bool
	proved bool  // that it can return
	pops   int64 // the bytes of its arguments that it takes off the stack
}

type calleeKey struct {
	entry uint64
	depth int // so that an answer does not depend on what was asked before
}

func (c *Code) outcomeOf(call Transfer) outcome {
	switch {
	case call.Indirect || c.inStub(call.Target):
		return outcome{never: c.layout.NeverReturns(call)}
	case c.depth == 0:
		return outcome{}
	}
	return Remember(c, calleeKey{call.Entry, c.depth}, func() outcome { return c.run(call.Entry) })
}

func (c *Code) inStub(addr uint64) bool { return c.IsStub != nil && c.IsStub(addr) }

// run looks for a way from a function's entry to its return.
func (c *Code) run(entry uint64) outcome {
	inner := *c
	inner.depth--
	inner.checksAlignment = false
	result := outcome{never: true}
	search(inner.Start(entry), 0, nil, func(m *Machine, e Effect) verdict {
		t, _ := m.transfer(e)
		sp, known := m.FromSP(m.ABI.SP)
		switch {
		case e.Flow == FlowReturn && (!known || sp == int64(m.ABI.WordSize)):
			result = outcome{proved: true, pops: e.Pops}
			return found
		case e.Flow == FlowJumpIndirect, e.Flow == FlowJump && c.inStub(t.Target):
			result.never = result.never && c.layout.NeverReturns(t)
			return abandon
		}
		return goOn
	})
	return result
}

// passCall applies the effects of a call, with PC at its return address. It reports false if no path goes on from there.
func (m *Machine) passCall(call Transfer) bool {
	c, sp := m.Code, &m.Regs[m.ABI.SP]
	m.forget()
	m.Assumed = Always
	if c.layout == nil {
		m.callSP = *sp
		return true
	}
	result := c.outcomeOf(call)
	if result.never || c.layout.EndsFunction(m.PC, c.pastPadding(m.PC)) || !result.proved && !m.alignsWith(*sp) {
		return false
	}
	if !result.proved {
		m.callSP = *sp
	}
	*sp = sp.Plus(result.pops)
	return true
}

// callToJudge returns the call before a return address, if calls are judged.
func (c *Code) callToJudge(ra uint64) Transfer {
	if c.layout != nil {
		if call, ok := c.CallBefore(ra); ok {
			return call
		}
	}
	return Transfer{Indirect: true}
}

// mayComeBack reports whether a jump out of the binary can be a tail call.
func (m *Machine) mayComeBack(jump Effect) bool {
	t, _ := m.transfer(jump)
	return m.Code.layout == nil || !m.Code.layout.NeverReturns(t)
}

// alignsWith reports whether SP can have a value at a call, given the one it had at the last. If not, the
// path has run into another function, or a callee that we cannot see has popped its arguments.
func (m *Machine) alignsWith(sp Value) bool {
	if !m.Code.checksAlignment || sp.Kind != inReg || m.callSP.Kind != inReg || sp.reg != m.callSP.reg {
		return true
	}
	return (sp.Add-m.callSP.Add)%CallAlignment == 0
}

func (c *Code) pastPadding(pc uint64) uint64 {
	const most = 64
	m := c.borrow(pc)
	defer machines.Put(m)
	for m.PC-pc < most {
		e := m.Step()
		if e.Flow != FlowPadding {
			break
		}
		m.PC += e.Size
	}
	return m.PC
}

// Remember returns what compute gives, which it calls about once for each key and binary.
func Remember[K comparable, V any](c *Code, key K, compute func() V) V {
	known, ok := c.Memo.Load(key)
	if !ok {
		known = compute()
		c.Memo.Store(key, known)
	}
	return known.(V)
}
