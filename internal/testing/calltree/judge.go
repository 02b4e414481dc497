package calltree

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Verdict says how a stack compares with the true one.
type Verdict int

// The verdicts.
const (
	Exact Verdict = iota // every caller is there, down to main or worker
	Short                // true as far as it goes
	Wrong                // a frame is skipped, repeated or foreign, or a whole stack is marked incomplete
	Other                // nothing to go by: start-up, or a walk that ended before the tree
)

func (v Verdict) String() string { return [...]string{"exact", "short", "wrong", "other"}[v] }

// A Judge knows the true stacks of one program.
type Judge struct {
	bodies map[string]string // source text by function
}

var (
	treeName   = regexp.MustCompile(`^t(_\d+)*$`)
	definition = regexp.MustCompile(`(?ms)^\w+ word (t[_\d]*)\(word x\) \{\n(.*?)^\}`)
)

// libraryCalls pairs the name of a frame just inside the program's code with
// the call that its caller must then contain. That exposes a skipped caller
// where the names alone would not.
var libraryCalls = []struct{ frame, call *regexp.Regexp }{
	{regexp.MustCompile(`memcpy|memmove`), regexp.MustCompile(`memcpy`)},
	{regexp.MustCompile(`clock_gettime`), regexp.MustCompile(`clock_gettime`)},
	{regexp.MustCompile(`^syscall$`), regexp.MustCompile(`syscall`)},
	{regexp.MustCompile(`qsort`), regexp.MustCompile(`qsort`)},
	{regexp.MustCompile(`raise|gsignal`), regexp.MustCompile(`raise`)},
	{regexp.MustCompile(`^libc\.so`), regexp.MustCompile(`memcpy|clock_gettime|syscall|qsort|raise`)},
}

// NewJudge returns the judge for a program, given its C source.
func NewJudge(source string) *Judge {
	j := &Judge{bodies: map[string]string{"run": "clock_gettime"}}
	for _, m := range definition.FindAllStringSubmatch(source, -1) {
		j.bodies[m[1]] = m[2]
	}
	return j
}

// InProgram reports whether name is a tree function or one of their callers:
// run, main and worker.
func InProgram(name string) bool {
	return name == "run" || isEntry(name) || treeName.MatchString(name)
}

func isEntry(name string) bool { return name == "main" || name == "worker" }

// Verdict judges one stack, given as function names with the leaf first.
func (j *Judge) Verdict(frames []string) Verdict {
	var own []string  // the program's frames
	var inside string // the frame before the first of them
	var previous string
	var stray, foreign bool
	for _, frame := range frames {
		if strings.HasPrefix(frame, "[incomplete") || strings.HasPrefix(frame, "[missing") {
			break
		}
		name := withoutSuffix(frame)
		switch {
		case InProgram(name):
			own = append(own, name)
			foreign = foreign || stray
		case len(own) == 0:
			inside = name
		case InProgram(previous):
			// Only a callback leads out of the program and back into it.
			stray = name != "on_compare" && name != "on_signal"
		}
		previous = name
	}
	if !slices.ContainsFunc(own, func(name string) bool { return !isEntry(name) }) {
		return Other
	}
	if foreign || !j.mayCall(own[0], inside) {
		return Wrong
	}
	truth := pathToRun(own[0])
	switch n := len(truth); {
	case len(own) <= n && slices.Equal(own, truth[:len(own)]):
		return Short
	case len(own) == n+1 && slices.Equal(own[:n], truth) && isEntry(own[n]) &&
		!strings.HasPrefix(frames[len(frames)-1], "[incomplete"):
		return Exact
	}
	return Wrong
}

// withoutSuffix drops what other tools leave on a name, such as ".part.0" or " (inlined)".
func withoutSuffix(name string) string {
	if i := strings.IndexAny(name, ". \t("); i >= 0 && !strings.HasPrefix(name, "libc.so") {
		return name[:i]
	}
	return name
}

func (j *Judge) mayCall(caller, callee string) bool {
	for _, c := range libraryCalls {
		if c.frame.MatchString(callee) && !c.call.MatchString(j.bodies[caller]) {
			return false
		}
	}
	return true
}

// pathToRun returns the true stack from name to run.
func pathToRun(name string) []string {
	var path []string
	for treeName.MatchString(name) {
		path = append(path, name)
		name = name[:max(strings.LastIndexByte(name, '_'), 0)]
	}
	return append(path, "run")
}

// A Score holds a profile's stacks by verdict.
type Score [Other + 1]Stacks

// Score judges every stack.
func (j *Judge) Score(stacks Stacks) Score {
	var score Score
	for _, s := range stacks {
		v := j.Verdict(s.Frames)
		score[v] = append(score[v], s)
	}
	return score
}

// Samples returns the number of samples judged.
func (s Score) Samples() int64 {
	var n int64
	for _, stacks := range s {
		n += stacks.Samples()
	}
	return n
}

// Percent returns the share of samples with verdict v.
func (s Score) Percent(v Verdict) float64 {
	return 100 * float64(s[v].Samples()) / float64(max(s.Samples(), 1))
}

func (s Score) String() string {
	text := fmt.Sprintf("%d samples", s.Samples())
	for v := range Other + 1 {
		text += fmt.Sprintf(", %d %s (%.2f%%)", s[v].Samples(), v, s.Percent(v))
	}
	return text
}
