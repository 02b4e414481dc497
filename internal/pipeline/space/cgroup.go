package space

import (
	"fmt"

	"github.com/perfunwind/perfunwind/perfdata"
)

func (t *Tracker) nameCgroup(c perfdata.Cgroup) {
	if t.cgroups == nil {
		t.cgroups = map[uint64]string{}
	}
	t.cgroups[c.ID] = c.Path
}

// SetCgroup notes the cgroup in which a sample found a thread. No record says when a thread moves.
func (t *Tracker) SetCgroup(pid, tid int32, id uint64) {
	path, named := t.cgroups[id]
	if !named {
		path = fmt.Sprintf("[cgroup %d]", id)
	}
	if task := t.task(pid, tid); task.thread.Cgroup != path {
		task.thread = &Thread{PID: pid, TID: tid, Comm: task.thread.Comm, Cgroup: path}
		task.numbered = false
	}
}
