package object

import (
	"bytes"
	"fmt"
	"io"

	"github.com/ulikunitz/xz"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// maxMiniDebugInfo is several times the symbol table of the largest programs.
const maxMiniDebugInfo = 512 << 20

// miniDebugInfo returns the compressed symbol table that Fedora and Android leave in stripped files, or nil.
func (b *Binary) miniDebugInfo() *elffile.File {
	s := b.File.Section(".gnu_debugdata")
	if s == nil {
		return nil
	}
	f, err := parseXZ(s.Data())
	if err != nil {
		b.source.Damaged(fmt.Sprintf(".gnu_debugdata: %v", err))
	}
	return f
}

func parseXZ(data []byte) (*elffile.File, error) {
	plain, err := xz.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	image, err := io.ReadAll(io.LimitReader(plain, maxMiniDebugInfo))
	if err != nil {
		return nil, err
	}
	return elffile.Parse(image)
}
