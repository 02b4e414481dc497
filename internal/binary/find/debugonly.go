package find

import (
	"errors"
	"path"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// openDebugOnly returns the debug file of a binary that is nowhere to be found, or nil. It can name frames, but not unwind them.
func (f *File) openDebugOnly() *elffile.File {
	finder, id := f.rec.finder, f.ids.only()
	if id == nil {
		return nil
	}
	paths := finder.debugByID(id)
	for _, dir := range append(finder.debugDirs(), finder.recorded(path.Dir(f.path))) {
		paths = append(paths, under(dir, f.path+".debug"), under(dir, f.name()+".debug"), under(dir, f.name()))
	}
	return finder.first(finder.alsoInSymFS(finder.thenFetched(paths, debuginfod.DebugInfo, id)), f.notes, func(file *elffile.File) error {
		if !sameID(file.BuildID, id) {
			return errSkip
		}
		if !file.IsDebugOnly() { // some debug files are whole binaries
			return f.check(file)
		}
		if !file.StandIn(f.offset, f.length) {
			return errors.New("its code is not laid out as recorded")
		}
		f.standing = f.standingOf(f.historyOf(file.Path))
		return nil
	})
}
