package frame

// End says why a walk ended. The zero value means that it has not.
type End uint8

// The ways a walk can end. All but Root leave the stack incomplete.
const (
	Continue       End = iota
	Root               // the outermost frame was reached
	CopyFull           // the stack is deeper than the copy
	CopyShort          // the kernel copied less than was asked for
	ChainLimit         // the kernel cut its chain at perf_event_max_stack
	NoUnwindInfo       // nothing describes the frame
	NoBinary           // the frame's binary was not found
	NoFramePointer     // a frame-pointer chain ended in code that keeps none
	GoSystemStack      // Go switched stacks, and the goroutine's is not in the copy
	JavaNoChain        // the JVM used the frame pointer for other things
	OtherStack         // a signal handler ran on its own stack
	Corrupt            // the stack holds impossible values
	Unmapped           // the sampled address lies in no recorded mapping
	NoCallGraph        // the sample came without a user stack
	BranchLimit        // the CPU's branch record is shorter than the stack
	DepthLimit         // the stack has more frames than we walk
	BadSample          // the sample's record is damaged
	OtherArch          // the task's architecture is not one that we unwind
	Converted          // perf unwound the stack itself, and stopped
	NumEnds
)

var endNames = [NumEnds]string{
	Continue:       "not ended",
	Root:           "complete",
	CopyFull:       "stack copy full",
	CopyShort:      "stack copy stopped early",
	ChainLimit:     "kernel chain limit",
	NoUnwindInfo:   "no unwind information",
	NoBinary:       "binary not found",
	NoFramePointer: "no frame pointer",
	GoSystemStack:  "Go system stack",
	JavaNoChain:    "Java without frame pointers",
	OtherStack:     "alternate signal stack",
	Corrupt:        "corrupt stack",
	Unmapped:       "address not mapped",
	NoCallGraph:    "no call graph recorded",
	BranchLimit:    "branch record limit",
	DepthLimit:     "too many frames",
	BadSample:      "damaged sample",
	OtherArch:      "unsupported architecture",
	Converted:      "perf's unwinding stopped",
}

// String returns the reason as it reads in an "[incomplete: REASON]" frame.
func (e End) String() string { return endNames[e] }

// RanOut reports whether the walk needed more of the stack than was copied.
func (e End) RanOut() bool { return e == CopyFull || e == CopyShort }
