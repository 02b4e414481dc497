package pipeline

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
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

// EventNames names the kinds of a session's events. The zero value has none.
type EventNames struct {
	kinds   []EventKind          // in the order met
	spelled map[EventKind]string // by the first event of the kind
	names   map[EventKind]string
}

// Name returns the name of a kind's columns. Reading another recording can make it longer.
func (n *EventNames) Name(kind EventKind) string { return cmp.Or(n.names[kind], kind.base) }

// eventKinds returns the kind of each of a recording's events.
func eventKinds(events []*perfdata.Event, asked []askedEvent) []EventKind {
	const mostComparisons = 1 << 20 // beyond that, events are told apart by number
	if len(events)*len(asked) > mostComparisons {
		asked = nil
	}
	type onCore struct {
		kind     EventKind
		coreType string
	}
	sameBase, sameKind := map[onCore]int{}, map[onCore]int{}
	var kinds []EventKind
	for _, e := range events {
		kind := EventKind{base: e.BaseName()}
		if e.IsOffCPU() {
			kind = OffCPUKind
		} else if kind.base != "dummy" {
			key := onCore{kind, e.CoreType()}
			option := askedFor(asked, e, sameBase[key])
			sameBase[key]++
			kind = EventKind{
				base: kind.base, terms: countingTerms(e), filter: option.filter, cgroup: option.cgroup,
				user: e.ExcludesUser, kernel: e.ExcludesKernel,
			}
			key.kind = kind
			kind.twin = sameKind[key]
			sameKind[key]++
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

// askedFor returns the place on perf's command line of the nth event that has e's base name.
func askedFor(all []askedEvent, e *perfdata.Event, nth int) askedEvent {
	base := e.BaseName()
	for _, asked := range all {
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

// add takes in a recording's events.
func (n *EventNames) add(events []*perfdata.Event, kinds []EventKind) {
	if n.spelled == nil {
		n.spelled = map[EventKind]string{}
	}
	for i, kind := range kinds {
		if _, known := n.spelled[kind]; !known {
			n.spelled[kind] = spelling(events[i])
			n.kinds = append(n.kinds, kind)
		}
	}
	n.rename()
}

// rename gives each kind its base name, with as much more as tells it from the others of that name.
func (n *EventNames) rename() {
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

// wanted asks the filter about each event, under every name that later recordings could give its columns.
func (n *EventNames) wanted(f *filter.Filter, events []*perfdata.Event, kinds []EventKind) []bool {
	columns := map[string]bool{}
	for _, kind := range kinds {
		columns[n.Name(kind)] = true
	}
	wanted := make([]bool, len(events))
	for i, kind := range kinds {
		names := []string{n.Name(kind), events[i].Name}
		for _, stem := range []string{kind.base, n.spelled[kind]} {
			for _, name := range []string{stem, stem + kind.scope()} {
				names = append(names, fmt.Sprintf("%s#%d", name, kind.twin+1))
				if !columns[name] { // or else it means that column alone
					names = append(names, name)
				}
			}
		}
		wanted[i] = f.Event(names...)
	}
	return wanted
}
