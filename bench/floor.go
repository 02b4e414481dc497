//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"runtime"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// withMapping calls use with the file's contents, mapped.
func withMapping(path string, use func(data []byte) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	return errors.Join(use(data), unix.Munmap(data))
}

// touch reads one byte of each page of a file, on one thread.
func touch(args []string) error {
	return withMapping(args[0], func(data []byte) error {
		var sum byte
		for i, page := 0, os.Getpagesize(); i < len(data); i += page {
			sum += data[i]
		}
		runtime.KeepAlive(sum)
		return nil
	})
}

// drain reads stdin to its end.
func drain([]string) error { return discard(os.Stdin) }

// decompress inflates the records of a recording that bench made with -z. Their
// payloads are the pieces of one zstd stream.
func decompress(args []string) error {
	const recordCompressed, recordCompressed2 = 81, 83
	return withMapping(args[0], func(data []byte) error {
		order := binary.NativeEndian
		records := data[order.Uint64(data[40:]):][:order.Uint64(data[48:])]
		var pieces []io.Reader
		for len(records) > 0 {
			size := order.Uint16(records[6:])
			switch body := records[8:size]; order.Uint32(records) {
			case recordCompressed:
				pieces = append(pieces, bytes.NewReader(body))
			case recordCompressed2:
				pieces = append(pieces, bytes.NewReader(body[8:][:order.Uint64(body)]))
			}
			records = records[size:]
		}
		stream, err := zstd.NewReader(io.MultiReader(pieces...))
		if err != nil {
			return err
		}
		defer stream.Close()
		// perf never ends the stream's frame.
		if _, err := stream.WriteTo(io.Discard); !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		return nil
	})
}
