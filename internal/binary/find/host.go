package find

import (
	"os"
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// host is the machine that converts, which may be the one that recorded.
type host struct {
	name, release string
	kernelID      []byte
}

// readHost reads what it can: off Linux, there is only a name.
func readHost() host {
	name, _ := os.Hostname()
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	notes, _ := os.ReadFile("/sys/kernel/notes")
	return host{name: name, release: strings.TrimSpace(string(release)), kernelID: elffile.NoteBuildID(notes)}
}

// isLocal reports whether paths, inodes and process ids mean here what they meant when recording.
func (r *Recording) isLocal() bool {
	return r.finder.search.SymFS == "" && r.reader.Hostname != "" && !r.isForeign()
}

// isForeign reports whether the recording is known to come from another machine.
func (r *Recording) isForeign() bool {
	return r.reader.Hostname != "" && r.reader.Hostname != r.finder.host().name
}

// seesFiles reports whether the recorded paths may lead to the very files that were mapped.
func (r *Recording) seesFiles() bool { return r.finder.search.SymFS == "" && !r.isForeign() }

// mayRunHere reports whether this machine's kernel can be the recorded one, and whether that is certain.
func (r *Recording) mayRunHere() (may, certain bool) {
	h := r.finder.host()
	if k := r.kernel.Load(); k != nil && len(k.ids) > 0 && h.kernelID != nil {
		same := sameID(h.kernelID, k.ids[0])
		return same, same
	}
	if r.reader.Kernel == "" {
		return h.release != "" && r.finder.search.SymFS == "", false
	}
	same := r.reader.Kernel == h.release
	return same, same && !r.isForeign()
}
