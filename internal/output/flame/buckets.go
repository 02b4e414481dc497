package flame

import "github.com/perfunwind/perfunwind/internal/output/model"

// maxBuckets is about one for each pixel of a wide window. It bounds what a long recording adds to the file.
const maxBuckets = 2000

// An axis is the run's time, cut into equal buckets.
type axis struct {
	Width   uint64 `json:"width"` // of a bucket, in nanoseconds
	Buckets uint32 `json:"buckets"`
	first   uint64
}

// newAxis chooses the narrowest buckets that are a round time wide. It returns nil if the samples have no times.
func newAxis(p *model.Profile) *axis {
	if p.Timeline == nil {
		return nil
	}
	first, last := p.Timeline.Span()
	if first == last {
		return nil
	}
	for scale := uint64(1000); ; scale *= 10 {
		for _, width := range [...]uint64{scale, 2 * scale, 5 * scale} {
			if n := (last - first) / width; n < maxBuckets {
				return &axis{Width: width, Buckets: uint32(n + 1), first: first}
			}
		}
	}
}

// A run is what a stack counts for in each of some adjacent buckets. Only a wait fills more than one.
type run struct {
	stack          uint32
	bucket, length uint32
	count          uint32
	weight         int64
}

// A bucketer adds moments up into runs.
type bucketer struct {
	*axis
	runs   []run
	latest []int // by stack, its last run plus one
}

func (b *bucketer) add(r run) {
	if i := b.latest[r.stack]; i > 0 {
		if last := &b.runs[i-1]; last.bucket == r.bucket && last.length == r.length {
			last.count += r.count
			last.weight += r.weight
			return
		}
	}
	b.runs = append(b.runs, r)
	b.latest[r.stack] = len(b.runs)
}

// addMoment puts a sample in its bucket, and shares a wait among those that it lasted through.
// The last bucket takes whatever is beyond it, so that no weight is lost.
func (b *bucketer) addMoment(stack uint32, m model.Moment, isWait bool) {
	start := max(m.Time, b.first) - b.first
	lastBucket := uint64(b.Buckets - 1)
	first := min(start/b.Width, lastBucket)
	last := first
	if isWait && m.Weight > 0 {
		last = min((start+uint64(m.Weight)-1)/b.Width, lastBucket)
	}
	if first == last {
		b.add(run{stack, uint32(first), 1, 1, m.Weight})
		return
	}
	head := (first+1)*b.Width - start
	whole := last - first - 1
	b.add(run{stack, uint32(first), 1, 1, int64(head)})
	if whole > 0 {
		b.add(run{stack, uint32(first + 1), uint32(whole), 0, int64(b.Width)})
	}
	b.add(run{stack, uint32(last), 1, 0, m.Weight - int64(head+whole*b.Width)})
}

// encodeTimeline returns a list of how many runs each stack has, and lists of the runs' buckets, lengths,
// counts and weights. A bucket is given by its distance from that of the stack's run before, going round the axis.
func encodeTimeline(p *model.Profile, a *axis, stacks []stack, indexes []uint32) []numbers {
	b := bucketer{axis: a, latest: make([]int, len(stacks))}
	for m := range p.Timeline.All() {
		if s := indexes[m.Stack]; s != noStack {
			b.addMoment(s, m, p.Series[stacks[s].series].Derived)
		}
	}

	var sizes, buckets, lengths, counts, weights numbers
	for _, runs := range groupRuns(b.runs, len(stacks)) {
		sizes.add(int64(len(runs)))
		var previous uint32
		for _, r := range runs {
			buckets.add(int64((r.bucket + a.Buckets - previous) % a.Buckets))
			lengths.add(int64(r.length))
			counts.add(int64(r.count))
			weights.add(r.weight)
			previous = r.bucket
		}
	}
	return []numbers{sizes, buckets, lengths, counts, weights}
}

// groupRuns returns the runs of each stack.
func groupRuns(runs []run, numStacks int) [][]run {
	sizes := make([]int, numStacks)
	for _, r := range runs {
		sizes[r.stack]++
	}
	groups := make([][]run, numStacks)
	room := make([]run, len(runs))
	for s, size := range sizes {
		groups[s] = room[:0]
		room = room[size:]
	}
	for _, r := range runs {
		groups[r.stack] = append(groups[r.stack], r)
	}
	return groups
}
