package module

import (
	"context"

	"github.com/perfunwind/perfunwind/internal/binary/find"
)

// A Set holds the modules of one or more recordings. Modules are added by one goroutine at a time.
type Set struct {
	finder *find.Finder
	count  uint32
	byKey  map[key]*Module
}

// A key is what makes two mappings the same module.
type key struct {
	kind kind
	file find.FileKey
	name string // of any other kind
}

// NewSet returns an empty set. The context ends its downloads.
func NewSet(ctx context.Context, search find.Search) *Set {
	return &Set{finder: find.New(ctx, search), byKey: map[key]*Module{}}
}

// add returns a new module with the next id.
func (s *Set) add(kind kind, path string) *Module {
	s.count++
	m := &Module{ID: s.count, Path: path, kind: kind, notes: new(find.Notes)}
	return m
}

// shared returns the module with a key, and whether it is new.
func (s *Set) shared(k key, path string) (m *Module, isNew bool) {
	if known := s.byKey[k]; known != nil {
		return known, false
	}
	m = s.add(k.kind, path)
	s.byKey[k] = m
	return m, true
}

// Opaque returns the module that stands for code of which only a name is known.
func (s *Set) Opaque(name string) *Module {
	m, _ := s.shared(key{kind: opaque, name: name}, name)
	return m
}

// Chosen returns the builds that fit the samples better than those that were walked: see find.Finder.Chosen.
func (s *Set) Chosen() find.Choices { return s.finder.Chosen() }

// Close unmaps all files. Nothing read from them may be used afterwards.
func (s *Set) Close() { s.finder.Close() }
