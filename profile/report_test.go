package profile_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/profile"
)

// misfit returns a recording of a build of the demo program other than that in demoRoot: only
// its first sample is at the start of an instruction there, and only the later ones show that.
func misfit() profile.Options {
	const fpSPAndIP = 0x1c0
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.RegsUser | fakeperf.StackUser, UserRegs: fpSPAndIP})
	at := fakeperf.At{PID: 1, Misc: fakeperf.User}
	r.Mmap(at, 0x400000, 0x1000, 0, "/mnt/fixtures/x86_64/demo")
	for _, ip := range []int{0x400234, 0x400235, 0x40023e, 0x400247} {
		at.Time++
		r.Sample(at, ip, 1, 2, 0, 0x7000, ip, 32, 0, 0x400164, 0, 0x400178, 32)
	}
	return profile.Options{SymFS: demoRoot, Stdin: bytes.NewReader(r.Pipe())}
}

func TestSampleUsesOnlyFilesThatAllSamplesFit(t *testing.T) {
	alone := misfit()
	alone.Filter.Time = ",0.000000001"
	report, err := profile.InspectSample(t.Context(), alone, "-", 0)
	if err != nil {
		t.Fatal(err)
	}
	if s := report.Sample; s.End != "complete" || !strings.HasPrefix(s.Frames[0].Function, "serve+0x4/") {
		t.Errorf("by itself, the sample should fit: %+v", s)
	}
	report, err = profile.InspectSample(t.Context(), misfit(), "-", 0)
	if err != nil {
		t.Fatal(err)
	}
	if s := report.Sample; s.End != "binary not found" || len(s.Frames) != 1 || s.Frames[0].Function != "demo" || s.Frames[0].Rule != "" {
		t.Errorf("want one frame with no name and no rule: %+v", s)
	}
}

func TestCompareJudgesNothingByARefusedFile(t *testing.T) {
	report, _, err := profile.Compare(t.Context(), misfit(), "-")
	if err != nil {
		t.Fatal(err)
	}
	if c := report.Comparison; c.Classes != (profile.Classes{Unknown: 4}) || len(c.Functions) > 0 {
		t.Errorf("want no sample judged and nothing blamed: %+v", c)
	}
}

// In this program the frame pointer is any register, so the chain has addresses that follow no call.
func TestCompareKeepsAFileWhoseChainsAreJunk(t *testing.T) {
	report, _, err := profile.Compare(t.Context(), profile.Options{SymFS: demoRoot}, "../testdata/arm/exidx.data")
	if err != nil {
		t.Fatal(err)
	}
	if c := report.Comparison; c.Classes.Unknown > 0 || !slices.ContainsFunc(c.Functions, func(f profile.Culprit) bool { return f.Function == "leaf" }) {
		t.Errorf("want all samples judged, and names: %+v", c)
	}
}

func TestDebuginfodURLsReplaceTheEnvironments(t *testing.T) {
	var asked [2]atomic.Int64
	var urls []string
	for i := range asked {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked[i].Add(1)
			http.NotFound(w, r)
		}))
		defer server.Close()
		urls = append(urls, server.URL)
	}
	t.Setenv("DEBUGINFOD_URLS", urls[0])
	for _, c := range []struct {
		option []string
		want   [2]bool
	}{{nil, [2]bool{true, false}}, {urls[1:], [2]bool{false, true}}, {[]string{}, [2]bool{}}} {
		t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
		convertRecording(t, demoRecording, profile.Options{SymFS: t.TempDir(), BuildIDDir: t.TempDir(), DebuginfodURLs: c.option})
		if got := [2]bool{asked[0].Swap(0) > 0, asked[1].Swap(0) > 0}; got != c.want {
			t.Errorf("with %q, the environment's server and the option's were asked: %v", c.option, got)
		}
	}
}
