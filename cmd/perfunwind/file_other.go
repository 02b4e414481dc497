//go:build !linux && !darwin

package main

import (
	"errors"
	"io/fs"
	"os"
)

func isReplaceable(string, fs.FileInfo) bool { return false }

func copyOwner(*os.File, fs.FileInfo) error { return errors.ErrUnsupported }

func isInherited(*os.File) bool { return true }
