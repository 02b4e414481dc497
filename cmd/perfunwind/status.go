package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/perfunwind/perfunwind/internal/text"
	"github.com/perfunwind/perfunwind/profile"
)

// A status writes to stderr: a progress bar while the work is long, and then the summary.
type status struct {
	file       *os.File
	isTerminal bool
	quiet      bool

	mu       sync.Mutex
	nextDraw time.Time
	drawn    bool
}

func newStatus(file *os.File) *status {
	const patience = 500 * time.Millisecond
	return &status{file: file, isTerminal: term.IsTerminal(int(file.Fd())), nextDraw: time.Now().Add(patience)}
}

func (s *status) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.file, format, args...) // there is nowhere else to report it
}

func (s *status) progress(stage string, done, total int64) {
	const width = 30
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.After(s.nextDraw) {
		s.nextDraw, s.drawn = now.Add(100*time.Millisecond), true
		amount := fmt.Sprintf("%d MB", done>>20)
		if total > 0 {
			done = min(done, total)
			amount = fmt.Sprintf("[%-*s] %d%%", width, strings.Repeat("=", int(width*done/total)), 100*done/total)
		}
		s.printf("\r%.40s %s\x1b[K", text.Plain(stage), amount)
	}
}

// clear takes the progress bar away.
func (s *status) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn {
		s.printf("\r\x1b[K")
		s.drawn = false
	}
}

// summarize prints the totals, the problems of whole recordings, and the few others that cost the most samples.
func (s *status) summarize(stats profile.Stats) {
	const (
		mostShown  = 5
		leastShare = 0.005
	)
	if s.quiet {
		return
	}
	s.printf("perfunwind: %s, %s with a complete stack", text.Count(stats.Samples, "sample"), text.Percent(stats.Complete, stats.Samples))
	if stats.Guessed > 0 {
		s.printf(", %s guessed", text.Percent(stats.Guessed, stats.Samples))
	}
	if stats.Lost > 0 {
		s.printf("; perf lost %s of what it took", text.Percent(stats.Lost, stats.Lost+stats.Samples))
	}
	s.printf("\n")
	shown := 0
	for i, p := range stats.Problems {
		share := "!"
		if p.Samples > 0 {
			if float64(p.Samples) < leastShare*float64(stats.Samples) {
				return
			}
			if shown++; shown > mostShown {
				s.printf("%8s  and %d more: see perfunwind inspect\n", "", len(stats.Problems)-i)
				return
			}
			share = text.Percent(p.Samples, stats.Samples)
		}
		if s.printf("%8s  %s\n", share, p.What); p.Remedy != "" {
			s.printf("%8s    %s\n", "", p.Remedy)
		}
	}
}
