package dwarfinfo

import (
	"bytes"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// openAlt opens the file into which dwz moved what several binaries share.
func (d *Data) openAlt() *object {
	link := cursor.New(d.file.Section(".gnu_debugaltlink").Data())
	path, buildID := string(link.CString()), link.Rest()
	var checksum []byte
	if path == "" {
		buildID = nil
		path, checksum = readSup(d.file)
	}
	if path == "" {
		d.failf("DWARF refers to an alternate file, but names none")
		return nil
	}
	var f *elffile.File
	if d.companions.Alt != nil {
		f = d.companions.Alt(path, buildID)
	}
	if f == nil {
		d.failf("alternate debug file %s not found", path)
		return nil
	}
	_, itsChecksum := readSup(f)
	if len(buildID) > 0 && !bytes.Equal(buildID, f.BuildID) || len(checksum) > 0 && !bytes.Equal(checksum, itsChecksum) {
		d.failf("alternate debug file %s is from another build", path)
		return nil
	}
	return newObject(d, f, "")
}

// readSup reads .debug_sup, DWARF 5's form of the link. The alternate file
// has that section too, with the same checksum and no path.
func readSup(f *elffile.File) (path string, checksum []byte) {
	const versionAndFlag = 3
	c := cursor.At(f.Section(".debug_sup").Data(), versionAndFlag)
	return string(c.CString()), c.Bytes(c.ULEB())
}
