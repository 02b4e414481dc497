package testenv

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// CorpusDir returns the folder that PERFUNWIND_CORPUS names. The corpus is not
// part of the repository, so without it the test is skipped, in CI too.
func CorpusDir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("PERFUNWIND_CORPUS")
	if dir == "" {
		t.Skip("PERFUNWIND_CORPUS is not set")
	}
	return dir
}

// Corpus unpacks the corpus's NAME.tar.zst for the length of the test, and
// returns the folder of its recordings. That is hundreds of MB: call it once,
// and make the cases subtests.
func Corpus(t testing.TB, name string) string {
	t.Helper()
	archive := filepath.Join(CorpusDir(t), name+".tar.zst")
	dir := t.TempDir()
	if err := unpack(archive, dir); err != nil {
		t.Fatalf("unpacking %s: %v", archive, err)
	}
	return filepath.Join(dir, name)
}

func unpack(archive, dir string) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	stream, err := zstd.NewReader(f)
	if err != nil {
		return err
	}
	defer stream.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	entries := tar.NewReader(stream)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = extract(root, entry, entries)
		}
		if err != nil {
			return err
		}
	}
}

func extract(root *os.Root, entry *tar.Header, contents io.Reader) error {
	switch entry.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(filepath.Clean(entry.Name), 0o755)
	case tar.TypeSymlink:
		return root.Symlink(entry.Linkname, entry.Name)
	case tar.TypeReg:
		f, err := root.Create(entry.Name)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, contents)
		return errors.Join(err, f.Close())
	}
	return fmt.Errorf("%s has the unexpected type %q", entry.Name, entry.Typeflag)
}
