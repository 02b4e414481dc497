//go:build !linux

package pipeline

import "time"

// Only Linux can have made a recording, so here each is a copy.

func localBoot(string) time.Time { return time.Time{} }

func fileTimes(string) (born, changed time.Time) { return time.Time{}, time.Time{} }
