package profile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

func (o *Options) roots() ([]model.Root, error) {
	if o.Root == "" {
		return nil, nil
	}
	choices := []model.Root{model.RootComm, model.RootPID, model.RootThread, model.RootCgroup}
	var roots []model.Root
	for word := range strings.SplitSeq(o.Root, ",") {
		root := model.Root(strings.TrimSpace(word))
		if !slices.Contains(choices, root) {
			return nil, fmt.Errorf("--root: %q is not one of %v", root, choices)
		}
		if !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// addRoots puts frames above each stack. It refuses a root of which the input says nothing.
func (r *Result) addRoots(roots []model.Root) error {
	for _, root := range roots {
		switch {
		case r.profile.Stacks.Len() == 0 || r.profile.Knows(root):
		case root == model.RootCgroup:
			return errors.New("--root cgroup: the samples have no cgroups; record with --all-cgroups")
		default:
			return fmt.Errorf("--root %s: the profile's samples have no label for that", root)
		}
	}
	r.profile.AddRoots(roots)
	r.saved = nil // which lacks them
	return nil
}
