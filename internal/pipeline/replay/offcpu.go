package replay

import "github.com/perfunwind/perfunwind/perfdata"

// owners has the process of each thread, in a recording of "perf record --off-cpu".
type owners map[int32]int32

func (o owners) note(r *perfdata.Record) {
	switch r.Type {
	case perfdata.RecordComm:
		if c, ok := r.Comm(); ok {
			o[c.PID], o[c.TID] = c.PID, c.PID
		}
	case perfdata.RecordFork:
		if t, ok := r.Task(); ok {
			o[t.PID], o[t.TID] = t.PID, t.PID
		}
	}
}

// of returns who waited. perf's BPF program writes the two ids in the opposite order to its closing totals,
// and a patch to perf turns them round, so the recording's own threads decide where they can.
func (o owners) of(r *perfdata.Record, wait perfdata.OffCPU) (pid, tid int32) {
	first, second := wait.PID, wait.TID
	firstLeads, secondLeads := o[first] == first, o[second] == second
	if firstLeads == secondLeads {
		firstLeads = r.Time >= perfdata.FalseTimes
	}
	if firstLeads {
		return first, second
	}
	return second, first
}
