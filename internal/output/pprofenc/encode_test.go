package pprofenc

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func TestFramesHaveVarintsOfEveryLength(t *testing.T) {
	var (
		e     encoder
		sites []uint32
		want  []byte
	)
	for bit := range 33 {
		for _, id := range []uint32{1<<bit - 1, 1 << bit} {
			sites, e.codes = append(sites, uint32(len(sites))), append(e.codes, codeOf(id))
			if id != 0 { // a frame that is left out
				want = binary.AppendUvarint(want, uint64(id))
			}
		}
	}
	if got := e.frames([]byte("stale"), sites); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
