package advice

import (
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
)

func (r *Report) recordings(c *Conversion) {
	for _, rec := range c.Recordings {
		r.Lost += rec.Lost
		for _, damage := range rec.Damage {
			r.Recording = append(r.Recording, problem(0, "", "%s: %v", rec.Name, damage))
		}
		if late := rec.Overtaken; late > 0 {
			r.Recording = append(r.Recording, problem(0, "record with a smaller -m, or to a file without -z",
				"%s: too much was out of order to hold, so samples missed %s of mappings and threads", rec.Name, text.Count(late, "record")))
		}
		r.waits(&rec, &c.Profile.Names)
		if amdPrecise(rec.Header) {
			r.Recording = append(r.Recording, problem(0, "record with -e cycles, without :p",
				"AMD's precise sampling takes the address and the stack at different moments, so stacks can be wrong"))
		}
	}
	if r.Lost > 0 {
		r.Recording = slices.Insert(r.Recording, 0, problem(0, "record with a larger -m, a lower -F, a smaller stack copy, or -z",
			"perf lost %s", text.Count(r.Lost, "sample")))
	}
	if c.ServerErr != nil {
		for line := range strings.SplitSeq(c.ServerErr.Error(), "\n") {
			r.Recording = append(r.Recording, problem(0, "mend that debuginfod server or setting, or leave it out", "%s", line))
		}
	}
}
