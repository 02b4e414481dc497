package session

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/perfdata"
)

// OffCPU is the name under which time off the CPU is counted.
const OffCPU = "off-cpu"

// An EventKind is what an event counts. Events of one kind share their columns:
// those of merged recordings, and a hybrid CPU's copies of an event.
type EventKind struct {
	base           string
	terms          string // those that change what is counted
	user, kernel   bool   // it is left out
	filter, cgroup string
	twin           int // how many of the recording's earlier events count the same, and must not be added to it
}

// OffCPUKind is the kind of time off the CPU, however it was recorded.
var OffCPUKind = EventKind{base: OffCPU}

// eventNames names the kinds of a session's events.
type eventNames struct {
	kinds   []EventKind          // in the order met
	spelled map[EventKind]string // by the first event of the kind
	names   map[EventKind]string
}

// KindName returns the name of a kind's columns. Opening another recording can make it longer.
func (r *Recording) KindName(kind EventKind) string { return cmp.Or(r.naming.names[kind], kind.base) }

// EventKind returns what an event counts.
func (r *Recording) EventKind(e *perfdata.Event) EventKind { return r.kinds[e.Index] }

// EventName returns the name under which an event is counted.
func (r *Recording) EventName(e *perfdata.Event) string {
	return r.KindName(r.EventKind(e))
}

// sortEvents finds the kind of each event, and names the kinds.
func (r *Recording) sortEvents() {
	r.naming = &eventNames{spelled: map[EventKind]string{}}
	if before := r.session.Recordings; len(before) > 0 {
		r.naming = before[0].naming
	}
	type onCore struct {
		kind     EventKind
		coreType string
	}
	sameBase, sameKind := map[onCore]int{}, map[onCore]int{}
	for _, e := range r.Events {
		kind := EventKind{base: e.BaseName()}
		if e.IsOffCPU() {
			kind = OffCPUKind
		} else if kind.base != "dummy" {
			key := onCore{kind, e.CoreType()}
			asked := r.askedFor(e, sameBase[key])
			sameBase[key]++
			kind.terms, kind.filter, kind.cgroup = countingTerms(e), asked.filter, asked.cgroup
			kind.user, kind.kernel = e.ExcludesUser, e.ExcludesKernel
			key.kind = kind
			kind.twin = sameKind[key]
			sameKind[key]++
		}
		r.kinds = append(r.kinds, kind)
		r.naming.add(kind, spelling(e))
	}
	r.naming.rename()
}

// askedFor returns the place on perf's command line of the nth event that has e's base name.
func (r *Recording) askedFor(e *perfdata.Event, nth int) askedEvent {
	const mostComparisons = 1 << 20 // beyond that, events are told apart by number
	if len(r.Events)*len(r.command.events) > mostComparisons {
		return askedEvent{}
	}
	base := e.BaseName()
	for _, asked := range r.command.events {
		like := perfdata.Event{Name: asked.name, Type: e.Type, Config: e.Config}
		if core := like.CoreType(); core != "" && core != e.CoreType() {
			continue
		}
		if matches, _ := path.Match(like.BaseName(), base); !matches {
			continue
		}
		if nth == 0 {
			return asked
		}
		nth--
	}
	return askedEvent{}
}

// samplingTerms change how an event is sampled, and not what it counts.
var samplingTerms = strings.Fields("period freq call-graph stack-size max-stack time inherit no-inherit overwrite no-overwrite")

// countingTerms returns the terms in an event's name that change what it counts, such as "ldlat=30".
func countingTerms(e *perfdata.Event) string {
	parts := strings.Split(e.Name, "/")
	if len(parts) != 3 || parts[0] == "software" { // whose base name says it all
		return ""
	}
	terms := slices.DeleteFunc(strings.Split(parts[1], ","), func(term string) bool {
		name, _, hasValue := strings.Cut(term, "=")
		return !hasValue || slices.Contains(samplingTerms, name)
	})
	slices.Sort(terms)
	return strings.Join(terms, ",")
}

// spelling returns an event's name with its modifiers and terms, but without its core type.
func spelling(e *perfdata.Event) string {
	if e.CoreType() == "" {
		return e.Name
	}
	if e.BaseName() == e.Name || strings.Contains(e.Name, ",") { // its terms need their slashes
		return e.Name
	}
	name := strings.Replace(strings.TrimPrefix(e.Name, e.CoreType()+"/"), "/", ":", 1)
	return strings.TrimSuffix(name, ":")
}

// scope returns what follows a name to tell filters and cgroups apart.
func (k EventKind) scope() string {
	var parts []string
	if k.filter != "" {
		parts = append(parts, k.filter)
	}
	if k.cgroup != "" {
		parts = append(parts, "cgroup="+k.cgroup)
	}
	return "[" + cmp.Or(strings.Join(parts, ","), "all") + "]"
}

func (n *eventNames) add(kind EventKind, spelled string) {
	if _, known := n.spelled[kind]; !known {
		n.spelled[kind] = spelled
		n.kinds = append(n.kinds, kind)
	}
}

// rename gives each kind its base name, with as much more as tells it from the others of that name.
func (n *eventNames) rename() {
	first, bySpelling, byScope := map[string]EventKind{}, map[string]bool{}, map[string]bool{}
	for _, kind := range n.kinds {
		other, seen := first[kind.base]
		if !seen {
			first[kind.base] = kind
			continue
		}
		bySpelling[kind.base] = bySpelling[kind.base] || n.spelled[kind] != n.spelled[other]
		byScope[kind.base] = byScope[kind.base] || kind.scope() != other.scope()
	}
	n.names = map[EventKind]string{}
	uses := map[string]int{}
	for _, kind := range n.kinds {
		name := kind.base
		if bySpelling[kind.base] {
			name = n.spelled[kind]
		}
		if byScope[kind.base] {
			name += kind.scope()
		}
		n.names[kind] = name
		uses[name]++
	}
	numbers := map[string]int{}
	for _, kind := range n.kinds {
		if name := n.names[kind]; uses[name] > 1 {
			numbers[name]++
			n.names[kind] = fmt.Sprintf("%s#%d", name, numbers[name])
		}
	}
}

// chooseEvents asks the filter about each event, under every name that later recordings could give its columns.
func (r *Recording) chooseEvents() {
	columns := map[string]bool{}
	for _, e := range r.Events {
		columns[r.EventName(e)] = true
	}
	for _, e := range r.Events {
		kind := r.EventKind(e)
		names := []string{r.EventName(e), e.Name}
		for _, stem := range []string{kind.base, r.naming.spelled[kind]} {
			for _, name := range []string{stem, stem + kind.scope()} {
				names = append(names, fmt.Sprintf("%s#%d", name, kind.twin+1))
				if !columns[name] { // or else it means that column alone
					names = append(names, name)
				}
			}
		}
		wanted := r.session.Filter.Event(names...)
		r.Wanted = append(r.Wanted, wanted)
		r.Needed = append(r.Needed, wanted || e.Has(perfdata.SampleRead))
	}
}
