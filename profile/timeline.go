package profile

import (
	"errors"
	"io"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/output/firefox"
	"github.com/perfunwind/perfunwind/internal/output/script"
	"github.com/perfunwind/perfunwind/internal/report/top"
)

// WriteFirefox writes the Firefox Profiler's processed format, with a track for each thread. It needs Options.Timeline.
func (r *Result) WriteFirefox(w io.Writer) error {
	return r.withTimeline(func() error {
		encoded, err := firefox.Encode(r.profile, r.jobs)
		if err != nil {
			return err
		}
		return encoded.Write(w, r.jobs)
	})
}

// WriteFirefoxGzip is WriteFirefox, gzipped in parallel.
func (r *Result) WriteFirefoxGzip(w io.Writer) error {
	return r.withTimeline(func() error {
		encoded, err := firefox.Encode(r.profile, r.jobs)
		if err != nil {
			return err
		}
		_, err = encoded.WriteGzip(w, r.jobs)
		return err
	})
}

// WriteScript writes each sample in time order, as "perf script" does by default. It needs Options.Timeline.
func (r *Result) WriteScript(w io.Writer) error {
	return r.withTimeline(func() error { return script.Write(w, r.profile, r.jobs) })
}

// topByTime cuts the recording into at most n slices.
func (r *Result) topByTime(n int) (table *TopTable, err error) {
	err = r.withTimeline(func() error {
		if _, last := r.profile.Timeline.Span(); last == 0 {
			return errors.New("--by time: no sample has a time")
		}
		table = top.ByTime(r.profile, n)
		return nil
	})
	return table, err
}

func (r *Result) withTimeline(f func() error) error {
	if r.profile.Timeline == nil {
		return errors.New("this needs each sample's time, which only recordings have, and which the library keeps only with Options.Timeline")
	}
	return work.Catch(f)
}
