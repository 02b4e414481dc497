// Package saved reads pprof profiles, ours and other programs', into the model that the formats and reports take.
package saved

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/perfunwind/perfunwind/internal/base/text"
)

// maxSize limits a profile once decompressed. Parsed, it takes about ten times as much.
const maxSize = 1 << 30

// ErrNotProfile is the error for input that does not even start as a profile does.
var ErrNotProfile = errors.New("not a pprof profile")

// A File is a profile and the name by which the user knows it.
type File struct {
	Name string
	*pprof.Profile
}

// Read reads a profile, gzipped or not.
func Read(source io.Reader) (*pprof.Profile, error) {
	in := bufio.NewReader(source)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		plain, err := gzip.NewReader(in)
		if err != nil {
			return nil, damaged(err)
		}
		in = bufio.NewReader(plain)
	}
	if start, _ := in.Peek(16); !startsProfile(start) {
		return nil, ErrNotProfile
	}
	data, err := io.ReadAll(io.LimitReader(in, maxSize+1))
	if err != nil {
		return nil, damaged(err)
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("a pprof profile may have at most %d MB once decompressed", maxSize>>20)
	}
	p, err := pprof.ParseUncompressed(data)
	if err != nil {
		return nil, damaged(err)
	}
	if err := p.CheckValid(); err != nil {
		return nil, damaged(err)
	}
	if len(p.SampleType) == 0 {
		return nil, damaged(errors.New("it has no sample type"))
	}
	return p, nil
}

func damaged(cause error) error {
	return fmt.Errorf("the pprof profile is damaged or cut short: %w", cause)
}

// startsProfile reports whether some bytes start with a field of profile.proto's Profile, and are not text.
func startsProfile(start []byte) bool {
	field, kind, n := protowire.ConsumeTag(start)
	if n < 0 || !bytes.ContainsFunc(start, func(r rune) bool { return r < '\t' || r > '~' }) {
		return false
	}
	switch field {
	case 1, 2, 3, 4, 5, 6, 11:
		return kind == protowire.BytesType
	case 7, 8, 9, 10, 12, 13, 14:
		return kind == protowire.VarintType
	}
	return false
}

// Write writes a profile, gzipped.
func Write(w io.Writer, p *pprof.Profile) (int64, error) {
	var encoded bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&encoded, gzip.BestSpeed) // fails only for a bad level
	if err := cmp.Or(p.WriteUncompressed(packed), packed.Close()); err != nil {
		return 0, err
	}
	return encoded.WriteTo(w)
}

// Merge adds up profiles, which must measure the same things.
func Merge(files []File) (*pprof.Profile, error) {
	first := files[0]
	if len(files) == 1 {
		return first.Profile, nil
	}
	var all []*pprof.Profile
	for _, f := range files {
		if !slices.Equal(columnNames(f.Profile), columnNames(first.Profile)) {
			return nil, fmt.Errorf("cannot merge %s, which has %s, with %s, which has %s", first.Name, first.columns(), f.Name, f.columns())
		}
		f.PeriodType = first.PeriodType // which only follows the default column, and must agree
		all = append(all, f.Profile)
	}
	return pprof.Merge(all)
}

func (f File) columns() string { return text.Plain(strings.Join(columnNames(f.Profile), ", ")) }

func columnNames(p *pprof.Profile) (names []string) {
	for _, t := range p.SampleType {
		names = append(names, t.Type+"/"+t.Unit)
	}
	return names
}
