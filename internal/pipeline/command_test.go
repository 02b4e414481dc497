package pipeline

import (
	"strings"
	"testing"
)

func TestCommandHasNoSecrets(t *testing.T) {
	// What follows "|" must go.
	for _, line := range []string{
		"perf",
		"perf record -e",
		"perf record -a -g",
		"perf record -g ./app",
		"perf record -g ./app | --password=x -e y",
		"perf record -e cycles -F 99 --call-graph dwarf -o - -- ./app | -- secret",
		"perf record -gF 99 -ecycles --freq=9 app | secret",
		"perf record -- -odd | secret",
		"perf record -ecpu-clock app | -p secret",
		"perf record -Se app | -p secret",
		"perf record -z app | -p secret",
		"perf record -g env | TOKEN=secret app",
		"perf record --from-the-future value | app secret",
		"perf --buildid-dir record record -q sh | -c secret",
		"perf c2c | record -u app --password=x",
		"perf stat | app record secret",
	} {
		want, _, hidden := strings.Cut(line, " |")
		if hidden {
			want += " ..."
		}
		if got := shareable(strings.Fields(strings.Replace(line, "|", "", 1))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := shareable(strings.Fields("perf record -e mem:0xffffffff9a2001c0:w -a")); got != "perf record -e mem:0x...:w -a" {
		t.Errorf("got %q", got)
	}
}
