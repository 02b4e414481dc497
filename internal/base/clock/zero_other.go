//go:build !linux

package clock

import "time"

// zeroOf knows nothing, since no recording was made on this machine. The present bounds them all.
func zeroOf(bool) (zero time.Time, exact bool) { return time.Now(), false }
