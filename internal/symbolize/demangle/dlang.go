package demangle

import "strings"

// isD reports whether a symbol looks like one of D's.
func isD(symbol string) bool {
	return len(symbol) > 2 && symbol[:2] == "_D" && (isDigit(symbol[2]) || symbol == "_Dmain")
}

// fromD returns the qualified name in a symbol of D's, without types and template arguments.
// Those lie between its parts, so they must still be parsed. See https://dlang.org/spec/abi.html#name_mangling.
func fromD(symbol string) (string, bool) {
	if symbol == "_Dmain" {
		return "D main", true
	}
	p := dParser{text: symbol, pos: len("_D"), steps: 8 * len(symbol)}
	parts := p.qualifiedName()
	name := strings.ToValidUTF8(strings.Join(parts, "."), "")
	ok := !p.failed && p.pos < len(symbol) && name != "" && len(name) < 1<<maxOutputBits // a type must follow
	return name, ok
}

// A dParser reads a symbol. Once it has failed, it sees only the end.
type dParser struct {
	text   string
	pos    int
	failed bool
	steps  int // that are left, since the grammar needs backtracking
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (p *dParser) rest() string {
	if p.failed {
		return ""
	}
	return p.text[p.pos:]
}

func (p *dParser) at(set string) bool {
	return p.rest() != "" && strings.IndexByte(set, p.text[p.pos]) >= 0
}

// eat passes the first of the prefixes that comes next, if any does.
func (p *dParser) eat(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(p.rest(), prefix) {
			p.pos += len(prefix)
			return true
		}
	}
	return false
}

// skipAll passes any number of the prefixes.
func (p *dParser) skipAll(prefixes ...string) {
	for more := true; more; {
		more = p.eat(prefixes...)
	}
}

func (p *dParser) take(n int) string {
	p.steps--
	if n > len(p.rest()) || p.steps < 0 {
		p.failed = true
		return ""
	}
	p.pos += n
	return p.text[p.pos-n : p.pos]
}

const (
	digits      = "0123456789"
	conventions = "FUWVRY" // with which a function's type begins
)

// number reads a number, which stops growing once it is more than any length.
func (p *dParser) number() (n int) {
	p.failed = !p.at(digits)
	for p.at(digits) {
		n = min(10*n+int(p.text[p.pos]-'0'), 2*maxSymbol)
		p.pos++
	}
	return n
}

// reference reads "Q" and a distance in base 26, and returns a parser at that distance before.
func (p *dParser) reference() dParser {
	from, distance := p.pos, 0
	p.take(1)
	for c := p.take(1); c != "" && distance < from; c = p.take(1) {
		if c[0] >= 'a' && c[0] <= 'z' {
			distance = 26*distance + int(c[0]-'a')
			return dParser{text: p.text, pos: from - distance, failed: distance == 0 || distance > from, steps: 1}
		}
		if c[0] < 'A' || c[0] > 'Z' {
			break
		}
		distance = 26*distance + int(c[0]-'A')
	}
	p.failed = true
	return *p
}

func (p *dParser) atName() bool {
	ahead := *p
	if p.at("Q") {
		target := ahead.reference()
		return target.at(digits)
	}
	return p.at(digits) || ahead.eat("__T", "__U")
}

func (p *dParser) qualifiedName() (parts []string) {
	var template string // the last part, if that was one's instance
	for p.atName() {
		name, isInstance := p.name()
		// A function template is its own member, and "__S1" only tells two scopes of a function apart.
		if name != "" && (name != template || isInstance) && !isNumber(strings.TrimPrefix(name, "__S")) {
			parts = append(parts, name)
		}
		template = ""
		if isInstance {
			template = name
		}
		if p.at("M" + conventions) {
			p.skipEnclosingFunction()
		}
	}
	return parts
}

// skipEnclosingFunction passes the parameters of a function if the name goes on inside it.
func (p *dParser) skipEnclosingFunction() {
	ahead := *p
	ahead.eat("M")
	ahead.skipParameters()
	p.steps = ahead.steps
	if ahead.atName() {
		p.pos = ahead.pos
	}
}

func (p *dParser) name() (name string, isInstance bool) {
	isInstance = p.eat("__T", "__U")
	name = p.identifier()
	// Before D 2.077, a template's instance had its length before it.
	if old := (dParser{text: name, steps: 1}); old.eat("__T") && old.at(digits) {
		return old.take(old.number()), true
	}
	for isInstance && !p.failed && !p.eat("Z") {
		p.skipTemplateArgument()
	}
	return name, isInstance
}

func (p *dParser) identifier() string {
	from := p
	if p.at("Q") {
		target := p.reference()
		from = &target
	}
	if from.eat("0") { // anonymous
		return ""
	}
	name := from.take(from.number())
	p.failed = p.failed || from.failed
	return name
}

func (p *dParser) skipTemplateArgument() {
	p.eat("H")
	switch p.take(1) {
	case "T":
		p.skipType()
	case "V":
		kind := *p
		if kind.at("Q") {
			kind = kind.reference()
		}
		p.skipType()
		p.skipValue(kind.at("H"))
	case "S":
		p.skipSymbol()
	case "X":
		p.take(p.number())
	default:
		p.failed = true
	}
}

func (p *dParser) skipSymbol() {
	hasType := p.eat("_D")
	p.qualifiedName()
	if hasType && !p.eat("Z") {
		p.eat("M")
		p.skipType()
	}
}

func (p *dParser) skipValue(isMap bool) {
	if p.at(digits) {
		p.number()
		return
	}
	switch p.take(1) {
	case "n":
	case "i", "N":
		p.number()
	case "e":
		p.skipFloat()
	case "c":
		p.skipFloat()
		p.eat("c")
		p.skipFloat()
	case "a", "w", "d":
		size := p.number()
		p.take(len("_") + 2*size)
	case "A", "S":
		count := p.number()
		if isMap {
			count *= 2
		}
		for ; count > 0 && !p.failed; count-- {
			p.skipValue(false)
		}
	case "f":
		p.skipSymbol()
	default:
		p.failed = true
	}
}

func (p *dParser) skipFloat() {
	if p.eat("NAN", "INF", "NINF") {
		return
	}
	p.eat("N")
	for p.at(digits + "ABCDEF") {
		p.take(1)
	}
	p.eat("PN", "P")
	p.number()
}

// skipParameters passes a function's type, up to that of its result.
func (p *dParser) skipParameters() {
	p.skipAll("x", "y", "O", "Ng")
	p.failed = !p.at(conventions)
	p.take(1)
	p.skipAll("Na", "Nb", "Nc", "Nd", "Ne", "Nf", "Ni", "Nj", "Nl", "Nm")
	for !p.failed && !p.eat("X", "Y", "Z") {
		p.skipAll("M", "Nk", "I", "J", "K", "L")
		p.skipType()
	}
}

func (p *dParser) skipType() {
	p.skipAll("x", "y", "O", "Ng", "Nh", "A", "P", "D") // each makes a type of the one that follows
	switch {
	case p.at("Q"):
		p.reference()
	case p.at(conventions):
		p.skipParameters()
		p.skipType()
	case p.eat("G"):
		p.number()
		p.skipType()
	case p.eat("H"):
		p.skipType()
		p.skipType()
	case p.eat("B"):
		for count := p.number(); count > 0 && !p.failed; count-- {
			p.skipType()
		}
	case p.eat("C", "S", "E", "T"):
		p.qualifiedName()
	case p.eat("Nn", "zi", "zk"):
	case p.at("abcdefghijklmnopqrstuvw"):
		p.take(1)
	default:
		p.failed = true
	}
}
