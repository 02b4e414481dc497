package session

import (
	"strings"

	"github.com/perfunwind/perfunwind/perfdata"
)

// EventName returns the name under which an event is counted. A hybrid CPU's
// copies of an event share one; modifiers stay only if they tell two events apart.
func (r *Recording) EventName(e *perfdata.Event) string {
	if r.names == nil {
		type sibling struct{ base, coreType string }
		spelled, ambiguous := map[sibling]string{}, map[string]bool{}
		for _, e := range r.Events {
			key := sibling{e.BaseName(), e.CoreType()}
			if other, seen := spelled[key]; seen && other != e.Name && key.base != "dummy" {
				ambiguous[key.base] = true
			}
			spelled[key] = e.Name
		}
		for _, e := range r.Events {
			name := e.BaseName()
			switch {
			case e.IsOffCPU():
				name = OffCPU
			case ambiguous[name] && e.CoreType() != "":
				name = strings.Replace(strings.TrimPrefix(e.Name, e.CoreType()+"/"), "/", ":", 1)
				name = strings.TrimSuffix(name, ":")
			case ambiguous[name]:
				name = e.Name
			}
			r.names = append(r.names, name)
		}
	}
	return r.names[e.Index]
}

// OffCPU is the name under which time off the CPU is counted.
const OffCPU = "off-cpu"
