package advice

import "github.com/perfunwind/perfunwind/frame"

func init() {
	remedies[frame.OtherArch] = "only x86 and ARM are unwound: perf report can unwind a --call-graph dwarf recording, " +
		"and a --call-graph fp chain is shown unchecked"
}
