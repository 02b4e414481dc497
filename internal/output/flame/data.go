package flame

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"time"

	"github.com/klauspost/compress/zlib"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A header is all that the page needs besides names and stacks.
type header struct {
	Series   []string `json:"series"`
	Columns  []column `json:"columns"`
	Default  int      `json:"defaultColumn"`
	Threads  []thread `json:"threads"`
	Comments []string `json:"comments,omitempty"`
	Start    string   `json:"start,omitempty"`
	Duration int64    `json:"duration"`
	Stacks   int      `json:"stackCount"`
	Frames   int      `json:"frameCount"` // of all stacks together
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

// writeData writes what page/data.js reads. It is a zlib stream of:
//
//   - the header, as a line of JSON
//   - a line for each name, and a zero byte
//   - for each stack, as varints: its series, thread, count and weight; how many frames it
//     shares with the stack before and how many more it has; and those frames
func writeData(w io.Writer, p *model.Profile) error {
	f := fold.Fold(p, fold.Options{Detailed: true, Rename: text.Plain})
	h, threads := describe(p, f)
	b, err := json.Marshal(h)
	if err != nil {
		return err
	}
	b = append(b, '\n')
	for _, name := range f.Names {
		b = append(append(b, name...), '\n')
	}
	b = append(b, 0)
	for i := range f.Stacks {
		s := &f.Stacks[i]
		own := s.Frames[s.Shared:]
		for _, n := range [...]int64{int64(s.Series), threads[s.Thread], s.Count, s.Weight, int64(s.Shared), int64(len(own))} {
			b = binary.AppendUvarint(b, uint64(n))
		}
		for _, frame := range own {
			b = binary.AppendUvarint(b, uint64(frame))
		}
	}
	packed, err := zlib.NewWriterLevel(w, zlib.BestSpeed)
	if err != nil {
		return err
	}
	if _, err := packed.Write(b); err != nil {
		return err
	}
	return packed.Close()
}

// describe makes the header, which lists only the threads that have stacks, and returns where each is in it.
func describe(p *model.Profile, f *fold.Folded) (h header, threads []int64) {
	h = header{Default: p.Default, Threads: []thread{}, Duration: int64(p.Duration), Stacks: len(f.Stacks)}
	if !p.Start.IsZero() {
		h.Start = p.Start.UTC().Format(time.DateTime) + " UTC"
	}
	for _, s := range p.Series {
		h.Series = append(h.Series, text.Plain(s.Name))
	}
	for _, c := range p.Columns {
		h.Columns = append(h.Columns, column{text.Plain(c.Type), c.Unit, c.Weights, c.Factors})
	}
	for _, comment := range p.Comments {
		h.Comments = append(h.Comments, text.Plain(comment))
	}
	used := make([]bool, len(p.Threads))
	for i := range f.Stacks {
		used[f.Stacks[i].Thread] = true
		h.Frames += len(f.Stacks[i].Frames)
	}
	threads = make([]int64, len(p.Threads))
	for i, t := range p.Threads {
		threads[i] = int64(len(h.Threads))
		if used[i] {
			h.Threads = append(h.Threads, thread{t.PID, t.TID, text.Plain(t.Comm)})
		}
	}
	return h, threads
}
