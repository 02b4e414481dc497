package perfdata

import (
	"fmt"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
)

// The numbers are those of linux/perf_event.h.
func TestEnumsPrint(t *testing.T) {
	for want, value := range map[string]fmt.Stringer{
		"MMAP2": RecordType(10), "RecordType(99)": RecordType(99), "guest kernel": Mode(4), "Mode(7)": Mode(7),
		"IP|TID|TIME|PERIOD": SampleType(0x107), "WEIGHT_STRUCT|0x40000000": SampleType(1<<24 | 1<<30), "0x0": SampleType(0),
	} {
		if got := value.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestArchOfMachine(t *testing.T) {
	for machine, want := range map[string]frame.Arch{
		"x86_64": frame.AMD64, "i586": frame.I386, "armv8l": frame.ARM64, "armv7l": frame.ARM, "s390x": frame.UnknownArch,
	} {
		if got := archOfMachine(machine); got != want {
			t.Errorf("%s is %v, want %v", machine, got, want)
		}
	}
}
