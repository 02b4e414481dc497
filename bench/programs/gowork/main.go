//go:build linux

// Gowork is the Go workload: goroutines that parse, type-check, print, encode
// and compress, and keep the collector busy.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"log"
	"regexp"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	budget := flag.Duration("cpu", time.Second, "CPU time to use")
	flag.Parse()
	source := []byte("package p\n")
	for i := range 100 {
		source = fmt.Appendf(source, "func f%d[T ~int](m map[string][]T) (n T) { for _, v := range m { n += v[%[1]d] * T(len(m)) }; return }\n", i)
	}
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			for {
				var used syscall.Rusage
				if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
					return err
				}
				if time.Duration(used.Utime.Nano()+used.Stime.Nano()) >= *budget {
					return nil
				}
				if err := process(source); err != nil {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
}

var identifier = regexp.MustCompile(`[a-z]\w*`)

func process(source []byte) error {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source, 0)
	if err != nil {
		return err
	}
	if _, err := new(types.Config).Check("p", files, []*ast.File{file}, nil); err != nil {
		return err
	}
	var text bytes.Buffer
	if err := format.Node(&text, files, file); err != nil {
		return err
	}
	uses := map[string][]int{}
	for i, name := range identifier.FindAllString(text.String(), -1) {
		uses[name] = append(uses[name], i)
	}
	packed := gzip.NewWriter(io.Discard)
	if err := json.NewEncoder(packed).Encode(uses); err != nil {
		return err
	}
	return packed.Close()
}
