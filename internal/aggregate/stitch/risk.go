package stitch

import "math"

const numTraits, numClasses = 11, 16

// evidence is the class into which a step falls by each of some traits, such as how many samples agree on it.
type evidence [numTraits]uint8

func classes(values ...int) (e evidence) {
	for i, v := range values {
		e[i] = uint8(min(v, numClasses-1))
	}
	return e
}

// A risks tells how likely a step is to be wrong, by logistic regression on its evidence.
// Programs differ too much for fixed rules, but each recording can grade its own:
// cut a sample shorter still, and the true callers are known.
type risks struct {
	weights [numTraits][numClasses]float32
}

// A trial is a step whose answer was known.
type trial struct {
	evidence
	wrong bool
}

// priorOdds is the log of the odds that a step is wrong, until trials show otherwise.
const priorOdds = -4

func (r *risks) of(e *evidence) float32 {
	odds := float32(priorOdds)
	for trait, class := range e {
		odds += r.weights[trait][class]
	}
	return float32(1 / (1 + math.Exp(float64(-odds))))
}

// learn fits the weights by AdaGrad.
func (r *risks) learn(trials []trial) {
	const passes, rate = 3, 0.5
	var squares [numTraits][numClasses]float32
	for range passes {
		for i := range trials {
			t := &trials[i]
			gradient := r.of(&t.evidence)
			if t.wrong {
				gradient--
			}
			for trait, class := range t.evidence {
				sum := &squares[trait][class]
				*sum += gradient * gradient
				r.weights[trait][class] -= rate * gradient / float32(math.Sqrt(float64(*sum)+0.001))
			}
		}
	}
}

// trials cuts witnesses short, all over the threads that need stitching, and follows each until it goes wrong.
func (x *index) trials() []trial {
	const most, longest = 30000, 24
	const stride = 1_000_003 // a prime, so that no sighting comes twice
	var trials []trial
	f := follower{index: x}
	for n := 0; n < min(len(x.sightings)/4, 4*most) && len(trials) < most; n++ {
		cut := uint32(uint64(n) * stride % uint64(len(x.sightings)))
		v := x.viewOf(cut)
		if !v.witness || !x.threads[v.thread].needy || cut-v.from < min(overlap, (v.to-v.from)/2) {
			continue
		}
		f.start(cut)
		for truth := cut + 1; truth < v.to && f.steps < longest; truth++ {
			found, ok := f.step()
			if !ok {
				break
			}
			wrong := x.sightings[f.at].site != x.sightings[truth].site
			sameFunction := x.slotOf[f.at] == x.slotOf[truth]
			trials = append(trials, trial{found, !sameFunction})
			if wrong {
				break
			}
		}
	}
	return trials
}
