package sample

import (
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/perfdata"
)

func TestWhatIsNoSampleHasItsEventsPeriod(t *testing.T) {
	event := &perfdata.Event{SampleType: perfdata.SampleIP | perfdata.SamplePeriod, Period: 7}
	s := Sample{HasCopy: true}
	s.Decode(&Input{Record: perfdata.Record{Type: perfdata.RecordComm, Event: event}}, arch.Of(frame.AMD64))
	if !s.Damaged || s.HasCopy || s.Period != 7 {
		t.Errorf("got %+v", s)
	}
}
