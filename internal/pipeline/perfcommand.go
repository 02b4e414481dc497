package pipeline

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
)

// A command is what only the command line of "perf record" tells about a recording.
type command struct {
	events   []askedEvent
	output   string // "" if the command line is missing
	pieces   bool   // --switch-output
	filtered bool   // --filter
	someCPUs bool   // -C
	workload []string
}

// An askedEvent is one event, or a pattern for several, of an -e option.
type askedEvent struct{ name, filter, cgroup string }

// The options that take the next word as their value. Any other word that is no option starts the workload.
const shortWithValue = "eptrCoFmcDuGjk"

var longWithValue = strings.Fields(`event filter pid tid realtime cpu count output freq mmap-pages mmap-flush call-graph cgroup
	delay uid branch-filter clockid proc-map-timeout switch-max-files switch-output-event affinity max-size
	num-thread-synthesize control synth vmlinux clang-path clang-opt setup-filter off-cpu-thresh pfm-events`)

func parseCommand(words []string) command {
	at := slices.Index(words, "record")
	if at < 0 { // perf 7's record never stores its arguments, and writes only its own path
		return command{}
	}
	c := command{output: "perf.data"}
	var (
		lastOption int // where the events of the last -e start
		cgroups    []string
	)
	words = words[at+1:]
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		if words[0] == "--" {
			words = words[1:]
			break
		}
		var name, value string
		name, value, words = nextOption(words)
		switch name {
		case "e", "event":
			lastOption = len(c.events)
			for _, event := range filter.SplitEvents(value) {
				event, _, _ = strings.Cut(event, "}") // with a group's modifiers
				c.events = append(c.events, askedEvent{name: event[strings.IndexByte(event, '{')+1:]})
			}
		case "filter":
			c.filtered = true
			for i := lastOption; i < len(c.events); i++ {
				c.events[i].filter = value
			}
		case "G", "cgroup":
			cgroups = append(cgroups, strings.Split(value, ",")...)
		case "o", "output":
			c.output = value
		case "C", "cpu":
			c.someCPUs = true
		case "switch-output", "switch-output-event":
			c.pieces = true
		}
	}
	c.workload = words
	for i := range c.events {
		if len(cgroups) == 1 {
			c.events[i].cgroup = cgroups[0]
		} else if i < len(cgroups) {
			c.events[i].cgroup = cgroups[i]
		}
	}
	return c
}

// nextOption takes an option and its value from words. Of a run of short options it returns the one with a value.
func nextOption(words []string) (name, value string, rest []string) {
	word, rest := words[0], words[1:]
	var wantsValue bool
	if long, ok := strings.CutPrefix(word, "--"); ok {
		var attached bool
		name, value, attached = strings.Cut(long, "=")
		wantsValue = !attached && slices.Contains(longWithValue, name)
	} else if i := strings.IndexAny(word, shortWithValue+"zSI"); i >= 0 { // the last three take only an attached value
		name, value = word[i:i+1], word[i+1:]
		wantsValue = value == "" && strings.Contains(shortWithValue, name)
	}
	if wantsValue && len(rest) > 0 {
		return name, rest[0], rest[1:]
	}
	return name, value, rest
}

// sleep returns how long perf was told to record for, with the workload "sleep N", or 0.
func (c *command) sleep() time.Duration {
	if len(c.workload) != 2 || path.Base(c.workload[0]) != "sleep" {
		return 0
	}
	length := c.workload[1]
	if _, err := strconv.ParseFloat(length, 64); err == nil {
		length += "s"
	}
	d, _ := time.ParseDuration(length)
	return d
}
