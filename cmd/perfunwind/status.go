package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/profile"
)

// A status writes to stderr: a progress bar while the work is long, and then the summary.
type status struct {
	file       *os.File
	isTerminal bool
	quiet      bool

	mu             sync.Mutex
	stage          string
	done, total    int64
	drawn, cleared bool
}

func newStatus(file *os.File) *status {
	return &status{file: file, isTerminal: term.IsTerminal(int(file.Fd()))}
}

func (s *status) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.file, format, args...) // there is nowhere else to report it
}

// say prints a message, even if quiet.
func (s *status) say(message string) {
	for line := range strings.SplitSeq("perfunwind: "+message, "\n") {
		s.printf("%s\n", text.Plain(line))
	}
}

// note prints a message unless quiet.
func (s *status) note(message string) {
	if !s.quiet {
		s.say(message)
	}
}

// watch returns the function to report progress to, or nil if none is shown.
// The bar is drawn by the clock, so that it also lives while the work waits for a pipe or a large binary.
func (s *status) watch() func(stage string, done, total int64) {
	if s.quiet || !s.isTerminal {
		return nil
	}
	const patience, interval = 500 * time.Millisecond, 100 * time.Millisecond
	s.set("reading", 0, 0)
	go func(start time.Time) {
		for time.Sleep(patience); s.draw(time.Since(start)); {
			time.Sleep(interval)
		}
	}(time.Now())
	return s.set
}

func (s *status) set(stage string, done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage, s.done, s.total = stage, done, total
}

// draw reports whether there is still a bar.
func (s *status) draw(elapsed time.Duration) bool {
	const width = 30
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cleared {
		return false
	}
	amount := fmt.Sprintf("%d MB", s.done>>20)
	if s.total > 0 {
		done := min(max(s.done, 0), s.total)
		amount = fmt.Sprintf("[%-*s] %d%%", width, strings.Repeat("=", int(width*done/s.total)), 100*done/s.total)
	}
	line := fmt.Sprintf("%.30s %s %v", text.Plain(s.stage), amount, elapsed.Truncate(time.Second))
	if columns, _, err := term.GetSize(int(s.file.Fd())); err == nil && columns > 0 {
		line = fmt.Sprintf("%.*s", columns-1, line) // one that wraps cannot be redrawn
	}
	s.printf("\r%s\x1b[K", line)
	s.drawn = true
	return true
}

// clear takes the progress bar away for good.
func (s *status) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn && !s.cleared {
		s.printf("\r\x1b[K")
	}
	s.cleared = true
}

// endLine takes the progress bar away, and leaves the line on which a terminal has shown ^C.
func (s *status) endLine() {
	s.clear()
	if s.isTerminal && !s.quiet {
		s.printf("\n")
	}
}

// nameDefault says what was read for a report, if the user did not.
func (s *status) nameDefault(c *invocation) {
	if !s.quiet && c.flags.NArg() == 0 {
		s.printf("perfunwind: read %s\n", nameInputs(c.files))
	}
}

func nameInputs(files []string) string {
	const mostNamed = 3
	var names []string
	for _, file := range files[:min(len(files), mostNamed)] {
		if file == stdinPath {
			file = "stdin"
		}
		names = append(names, text.Plain(file))
	}
	list := strings.Join(names, ", ")
	if len(files) > mostNamed {
		list += fmt.Sprintf(" and %d more", len(files)-mostNamed)
	}
	return list
}

// summarize prints the totals, what was read, the problems of whole recordings, and the few others that cost the most samples.
func (s *status) summarize(stats profile.Stats, files []string) {
	s.summarizeWith(stats, "from "+nameInputs(files))
}

func (s *status) summarizeWith(stats profile.Stats, where string) {
	const (
		mostShown  = 5
		leastShare = 0.005
	)
	if s.quiet {
		return
	}
	var totals []string
	if stats.OffCPU > 0 {
		totals = append(totals, fmt.Sprintf("%v off the CPU", stats.OffCPU.Round(time.Millisecond)))
	}
	if stats.Samples > 0 || stats.OffCPU == 0 {
		totals = append(totals, text.Count(stats.Samples, "sample")+", "+text.Percent(stats.Complete, stats.Samples)+" with a complete stack")
	}
	s.printf("perfunwind: %s", strings.Join(totals, "; "))
	if stats.Guessed > 0 {
		s.printf(", %s guessed", text.Percent(stats.Guessed, stats.Samples))
	}
	if stats.Lost > 0 {
		s.printf("; perf lost %s of what it took", text.Percent(stats.Lost, stats.Lost+stats.Samples))
	}
	s.printf(" (%s)\n", text.Plain(where))
	shown := 0
	for i, p := range stats.Problems {
		share := "!"
		if p.Samples > 0 {
			if float64(p.Samples) < leastShare*float64(stats.Samples) {
				return
			}
			shown++
			if shown > mostShown {
				s.printf("%8s  and %d more: see perfunwind inspect\n", "", len(stats.Problems)-i)
				return
			}
			share = text.Percent(p.Samples, stats.Samples)
		}
		s.printf("%8s  %s\n", share, p.What)
		if p.Remedy != "" {
			s.printf("%8s    %s\n", "", p.Remedy)
		}
	}
}
