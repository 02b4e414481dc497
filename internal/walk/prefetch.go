package walk

// PrefetchGroup is how many samples to pass to Prefetch before walking them.
const PrefetchGroup = 8

const cacheLine = 64

// Prefetch reads as much of a sample as walks have lately needed.
//
// A recording is read once, so all of it comes from main memory, and each step
// of a walk needs the one before. These reads need nothing, so their waits
// overlap. That halves the time of a walk.
func (w *Walker) Prefetch(in *Input) {
	const fields = 6 * cacheLine // before the stack copy
	body := in.Record.Body
	if len(body) == 0 {
		return
	}
	sum := body[len(body)-1]
	body = body[:min(uint64(len(body)), fields+w.depth)]
	for i := 0; i < len(body); i += cacheLine {
		sum += body[i]
	}
	w.touched += uint64(sum)
}

// noteDepth keeps a moving average of how far into the copy walks go, leaving out large frames.
func (w *Walker) noteDepth() {
	const perFrame = 4 * cacheLine
	used := min(w.core.SP-w.stack.Base, uint64(len(w.Frames)-w.user)*perFrame)
	w.depth += (used+used/4)/16 - w.depth/16
}
