package debuginfod

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/partial"
)

// downloads has the files that any client is writing.
var downloads partial.Set

// Abandon takes unfinished downloads out of the cache, for a process that is about to end.
func Abandon() { downloads.Abandon() }

// cacheDir returns the folder that elfutils would use.
func cacheDir() (string, error) {
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	xdg := os.Getenv("XDG_CACHE_HOME")
	if err == nil {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return old, nil
		}
	} else if xdg == "" {
		return "", errors.New("there is no home folder: set DEBUGINFOD_CACHE_PATH")
	}
	return filepath.Join(cmp.Or(xdg, filepath.Join(home, ".cache")), "debuginfod_client"), nil
}

// cached reports whether the file at path is in the cache, or was lately found
// to be on no server, which an empty file records. It removes a file that is wrong.
func (r request) cached(dir, path string) (hit, miss bool) {
	info, err := os.Stat(path)
	switch {
	case err != nil || !info.Mode().IsRegular():
		return false, false
	case info.Size() > 0:
		err := r.check(path)
		if err != nil && !errors.As(err, new(*fs.PathError)) {
			_ = os.Remove(path) // if it stays, a download still takes its place
		}
		return err == nil, false
	}
	seconds := 600
	if text, err := os.ReadFile(filepath.Join(dir, "cache_miss_s")); err == nil {
		if n, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			seconds = n
		}
	}
	if time.Since(info.ModTime()).Seconds() < float64(seconds) {
		return false, true
	}
	_ = os.Remove(path) // if it stays, the servers are only asked again
	return false, false
}

// storeMiss records a miss, unless another program has just stored the file.
// Failing to costs only a question next time.
func storeMiss(path string) {
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = f.Close()
	}
}

// store puts contents at path if they are the requested file, and pass check. Other tools trust what is in the cache.
func (r request) store(path string, contents io.Reader, check func(path string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := downloads.Create(path+".", 0o600)
	if err != nil {
		return err
	}
	defer downloads.Remove(f)
	_, err = io.Copy(f, contents)
	if err := cmp.Or(err, f.Close()); err != nil {
		return err
	}
	if err := r.check(f.Name()); err != nil {
		return fmt.Errorf("sent %w", err)
	}
	if err := check(f.Name()); err != nil {
		return fmt.Errorf("sent %w", err)
	}
	return os.Rename(f.Name(), path)
}
