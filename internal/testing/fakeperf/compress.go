package fakeperf

import (
	"bytes"
	"compress/gzip"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Compressed returns the recording as "perf record -z" writes it: one zstd frame that is
// flushed and never ended, in records of type 81 or 83 with payloads of the given size.
func (r *Recording) Compressed(kind uint32, payloadSize int) *Recording {
	var frame bytes.Buffer
	w, _ := zstd.NewWriter(&frame) // none of these can fail in memory
	_, _ = w.Write(r.Records)
	_ = w.Flush()
	packed := &Recording{Events: r.Events, Machine: r.Machine}
	for payload := range slices.Chunk(frame.Bytes(), payloadSize) {
		if kind == 83 {
			payload = Pack(len(payload), payload, make([]byte, -len(payload)&7))
		}
		packed.Add(kind, 0, payload)
	}
	return packed
}

// Gzip compresses a whole file.
func Gzip(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

// Zstd compresses a whole file.
func Zstd(data []byte) []byte {
	w, _ := zstd.NewWriter(nil)
	return w.EncodeAll(data, nil)
}
