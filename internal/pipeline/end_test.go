package pipeline

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestLastRecorded(t *testing.T) {
	const s = time.Second
	boot := time.Unix(1e9, 0)
	// The records run from 101 s to 102 s after boot.
	for name, c := range map[string]struct{ began, ended, sleep, want time.Duration }{
		"sleep ran out":                {100 * s, 105 * s, 4 * s, 104 * s},
		"touched after its sleep":      {100 * s, 900 * s, 4 * s, 104 * s},
		"sleep was interrupted":        {100 * s, 105 * s, 60 * s, 104*s + s/2},
		"stopped by a signal":          {100 * s, 105 * s, 0, 104*s + s/2},
		"records up to the end":        {100 * s, 102 * s, 0, 102 * s},
		"copied":                       {200 * s, 200 * s, 0, 102 * s},
		"copied slowly":                {106 * s, 150 * s, 4 * s, 102 * s},
		"copied with its time":         {200 * s, 105 * s, 4 * s, 102 * s},
		"written before this boot":     {-50 * s, -45 * s, 0, 102 * s},
		"written over a far older one": {10 * s, 105 * s, 4 * s, 102 * s},
	} {
		w := writing{began: boot.Add(c.began), ended: boot.Add(c.ended)}
		if got := time.Duration(w.lastRecorded(uint64(101*s), uint64(102*s), boot, c.sleep)); got != c.want {
			t.Errorf("%s: ends at %v, want %v", name, got, c.want)
		}
	}
}

func TestParseCommand(t *testing.T) {
	for line, want := range map[string]command{
		"perf": {},
		"perf record -ge a,b --filter x -e c -oout ./app --filter y -e d": {
			events: []askedEvent{{"a", "x", ""}, {"b", "x", ""}, {"c", "", ""}}, filtered: true, output: "out",
			workload: strings.Fields("./app --filter y -e d"),
		},
		"perf record -z --event={a,cpu/b,c=1/}:S -e d -G ,web -C 0 --switch-output -- sleep 2": {
			events: []askedEvent{{"a", "", ""}, {"cpu/b,c=1/", "", "web"}, {"d", "", ""}}, output: "perf.data",
			pieces: true, someCPUs: true, workload: []string{"sleep", "2"},
		},
	} {
		if got := parseCommand(strings.Fields(line)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", line, got, want)
		}
	}
}

func TestSleep(t *testing.T) {
	for workload, want := range map[string]time.Duration{
		"sleep 1.5": 1500 * time.Millisecond, "/bin/sleep 2m": 2 * time.Minute, "sleep inf": 0, "app 3": 0,
	} {
		if got := (&command{workload: strings.Fields(workload)}).sleep(); got != want {
			t.Errorf("%s: %v, want %v", workload, got, want)
		}
	}
}
