// Package partial keeps track of files that are still being written, so that a
// process which is told to end can take them away first.
package partial

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
)

// ErrInterrupted is the result of work on a Set after Abandon.
var ErrInterrupted = errors.New("interrupted")

// A Set is files under temporary names. Its zero value is ready, and safe for concurrent use.
type Set struct {
	mu        sync.Mutex
	names     map[string]bool
	abandoned bool
}

// Create makes a new file whose path starts with prefix. Remove must follow, also after a rename.
func (s *Set) Create(prefix string, mode fs.FileMode) (file *os.File, err error) {
	name := fmt.Sprintf("%s%x", prefix, rand.Uint64())
	err = s.Uninterrupted(func() error {
		file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		if s.names == nil {
			s.names = map[string]bool{}
		}
		s.names[name] = true
		return nil
	})
	return file, err
}

// Remove closes a file of the set, and removes it unless it has been renamed.
func (s *Set) Remove(file *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = file.Close()
	_ = os.Remove(file.Name())
	delete(s.names, file.Name())
}

// Uninterrupted runs f, for which Abandon waits.
func (s *Set) Uninterrupted(f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.abandoned {
		return ErrInterrupted
	}
	return f()
}

// Abandon removes all the files, and lets no more be made.
func (s *Set) Abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abandoned = true
	for name := range s.names {
		_ = os.Remove(name)
	}
}
