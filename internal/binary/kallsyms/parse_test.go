package kallsyms

import (
	"encoding/binary"
	"strconv"
	"testing"
)

func TestHexWordWithEveryByteInEveryPlace(t *testing.T) {
	for _, word := range []string{"09afAF5c", "ffffffff", "00000000"} {
		for i := range 8 * 256 {
			text := []byte(word)
			text[i/256] = byte(i)
			want, err := strconv.ParseUint(string(text), 16, 32)
			if got, ok := hexWord(binary.BigEndian.Uint64(text)); ok != (err == nil) || ok && got != want {
				t.Fatalf("%q is %#x, %v; want %#x, %v", text, got, ok, want, err)
			}
		}
	}
}
