package find

import (
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/spin"
)

// A recording ran from 10:00 to 10:10, and mapped a file at 10:05.
func TestHistory(t *testing.T) {
	boot := time.Date(2020, 1, 1, 9, 0, 0, 0, time.UTC)
	at := func(minutes int) time.Time { return boot.Add(time.Duration(60+minutes) * time.Minute) }
	recorded := func(minutes int) uint64 { return uint64(at(minutes).Sub(boot)) }
	reader := spin.Reader(t)
	reader.Boot = boot
	reader.FirstSample = recorded(0)
	reader.LastSample = recorded(10)
	rec := New(t.Context(), Search{}).Recording(reader, Origin{Created: at(0), Written: at(10)})

	const old = -1000
	for name, c := range map[string]struct {
		other, system           bool
		born, modified, changed int
		links                   uint32
		want                    history
	}{
		"built before":                   {born: old, modified: old, changed: old, links: 1, want: untouched},
		"built while recording":          {born: 4, modified: 4, changed: 4, links: 1, want: untouched},
		"linked into perf's cache":       {born: old, modified: old, changed: 10, links: 2, want: untouched},
		"dated in the future":            {born: old, modified: 1000, changed: old, links: 1, want: untouched},
		"written over":                   {born: old, modified: 6, changed: 6, links: 1, want: rewritten},
		"written over after the end":     {born: old, modified: 11, changed: 11, links: 1, want: rewrittenLater},
		"written over by cp -p":          {born: old, modified: old, changed: 6, links: 1, want: touched},
		"older contents, and linked":     {born: old, modified: 2 * old, changed: 10, links: 2, want: touched},
		"a package's, with a new mode":   {system: true, born: old, modified: old, changed: 6, links: 1, want: untouched},
		"replaced while recording":       {other: true, born: 6, modified: 6, changed: 6, want: otherAtEnd},
		"replaced after the end":         {other: true, born: 11, modified: 11, changed: 11, want: otherFile},
		"the host's, behind a container": {other: true, born: old, modified: old, changed: old, want: otherAtEnd},
		"an old one, moved in later":     {other: true, born: old, modified: old, changed: 11, want: otherFile},
	} {
		f := &File{rec: rec, mapping: mapping{path: "/srv/app", mappedAt: recorded(5), inode: inode{number: 7}}}
		if c.system {
			f.path = "/usr/bin/app"
		}
		s := &stamp{inode: f.inode, links: c.links, born: at(c.born), modified: at(c.modified), changed: at(c.changed)}
		historyOf := f.historyOfMapped
		if c.other {
			historyOf = f.historyOfOther
		}
		if got := historyOf(s); got != c.want {
			t.Errorf("%s: history %d, want %d", name, got, c.want)
		}
	}
}
