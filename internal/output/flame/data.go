package flame

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/zlib"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A header is all that the page needs besides lists of numbers.
type header struct {
	Series   []string `json:"series"`
	Waits    []bool   `json:"waits"` // by series
	Columns  []column `json:"columns"`
	Default  int      `json:"defaultColumn"`
	Threads  []thread `json:"threads"`
	Warnings []string `json:"warnings,omitempty"`
	Comments []string `json:"comments,omitempty"` // the others
	Start    string   `json:"start,omitempty"`
	Duration int64    `json:"duration"`
	Axis     *axis    `json:"axis,omitempty"`
	Names    []string `json:"names"`
	Files    []string `json:"files"`
}

type column struct {
	Type    string `json:"type"`
	Unit    string `json:"unit"`
	Weights bool   `json:"weights"`
	Factors []int8 `json:"factors"`
}

type thread struct {
	PID  int32  `json:"pid"`
	TID  int32  `json:"tid"`
	Comm string `json:"comm"`
}

// numbers is a list of signed varints. A list holds one field of many things, since like compresses best beside like.
type numbers struct {
	length int64
	bytes  []byte
}

func (n *numbers) add(value int64) {
	n.length++
	n.bytes = binary.AppendVarint(n.bytes, value)
}

// writeData writes what page/data.js reads. It is a zlib stream of the header, as a line of JSON, and of
// lists of numbers, each after its length: those of the places, of the stacks, and of the timeline if there is one.
func writeData(w io.Writer, p *model.Profile) error {
	places := newPlaceTable(p)
	stacks, stackIndexes := distinctStacks(p, places)
	h := describe(p)
	h.Names = places.names
	h.Files = places.files
	threadIndexes := h.addThreads(p, stacks)
	lists := append(places.encode(), encodeStacks(stacks, threadIndexes, len(places.places))...)
	if h.Axis != nil {
		lists = append(lists, encodeTimeline(p, h.Axis, stacks, stackIndexes)...)
	}

	packed := zlib.NewWriter(w) // which keeps the first error for Close
	encoder := json.NewEncoder(packed)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(h); err != nil {
		return err
	}
	for _, list := range lists {
		_, _ = packed.Write(binary.AppendVarint(nil, list.length))
		_, _ = packed.Write(list.bytes)
	}
	return packed.Close()
}

func describe(p *model.Profile) *header {
	h := &header{Default: p.Default, Threads: []thread{}, Duration: int64(p.Duration), Axis: newAxis(p)}
	if !p.Start.IsZero() {
		h.Start = p.Start.UTC().Format(time.DateTime) + " UTC"
	}
	for _, s := range p.Series {
		h.Series = append(h.Series, text.Plain(s.Name))
		h.Waits = append(h.Waits, s.Derived)
	}
	for _, c := range p.Columns {
		h.Columns = append(h.Columns, column{text.Plain(c.Type), text.Plain(c.Unit), c.Weights, c.Factors})
	}
	for _, comment := range p.Comments {
		if isWarning(comment) {
			h.Warnings = append(h.Warnings, text.Plain(comment))
		} else {
			h.Comments = append(h.Comments, text.Plain(comment))
		}
	}
	return h
}

// isWarning reports whether a comment says that samples are missing. A saved profile has only its words to go by.
func isWarning(comment string) bool {
	return strings.HasPrefix(comment, "perf lost ") || strings.HasSuffix(comment, " bytes left unread")
}

// addThreads lists the threads that have stacks, and returns where each of the profile's is in the list.
func (h *header) addThreads(p *model.Profile, stacks []stack) []uint32 {
	used := make([]bool, len(p.Threads))
	for _, s := range stacks {
		used[s.thread] = true
	}
	indexes := make([]uint32, len(p.Threads))
	for i, t := range p.Threads {
		indexes[i] = uint32(len(h.Threads))
		if used[i] {
			h.Threads = append(h.Threads, thread{t.PID, t.TID, text.Plain(t.Comm)})
		}
	}
	return indexes
}
