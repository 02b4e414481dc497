package tally

// refuseMisfits is the place to drop the names of files whose code does not fit the samples.
func (t *Tally) refuseMisfits() {}
