package perfdata

import (
	"fmt"
	"strings"
)

var recordNames = map[RecordType]string{
	RecordMmap: "MMAP", RecordLost: "LOST", RecordComm: "COMM", RecordExit: "EXIT", RecordFork: "FORK",
	RecordSample: "SAMPLE", RecordMmap2: "MMAP2", RecordLostSamples: "LOST_SAMPLES", RecordSwitch: "SWITCH",
	RecordSwitchCPUWide: "SWITCH_CPU_WIDE", RecordKsymbol: "KSYMBOL", RecordCgroup: "CGROUP",
	RecordDeferredChain: "CALLCHAIN_DEFERRED",
}

// String returns the kernel's name for the type, without PERF_RECORD_.
func (t RecordType) String() string {
	if name, ok := recordNames[t]; ok {
		return name
	}
	return fmt.Sprintf("RecordType(%d)", uint16(t))
}

var modeNames = [...]string{
	UnknownMode: "unknown", Kernel: "kernel", User: "user",
	Hypervisor: "hypervisor", GuestKernel: "guest kernel", GuestUser: "guest user",
}

// String returns the mode in words, such as "guest kernel".
func (m Mode) String() string {
	if int(m) < len(modeNames) {
		return modeNames[m]
	}
	return fmt.Sprintf("Mode(%d)", uint8(m))
}

// sampleNames is in the order of the bits.
var sampleNames = [...]string{
	"IP", "TID", "TIME", "ADDR", "READ", "CALLCHAIN", "ID", "CPU", "PERIOD", "STREAM_ID", "RAW", "BRANCH_STACK",
	"REGS_USER", "STACK_USER", "WEIGHT", "DATA_SRC", "IDENTIFIER", "TRANSACTION", "REGS_INTR", "PHYS_ADDR",
	"AUX", "CGROUP", "DATA_PAGE_SIZE", "CODE_PAGE_SIZE", "WEIGHT_STRUCT",
}

// String lists the fields as "perf evlist -v" does, such as "IP|TID|TIME".
func (t SampleType) String() string {
	var names []string
	for bit, name := range sampleNames {
		if t>>bit&1 != 0 {
			names = append(names, name)
		}
	}
	if rest := uint64(t) &^ (1<<len(sampleNames) - 1); rest != 0 || t == 0 {
		names = append(names, fmt.Sprintf("%#x", rest))
	}
	return strings.Join(names, "|")
}
