// Stitch measures how many true frames --stitch finds, and how many stacks get a false one,
// on recordings made with --call-graph dwarf,65528 and cut to perf's default of 8 KB.
//
//	bench/stitch/record.sh FOLDER
//	go run ./bench/stitch FOLDER/*.data
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/perfunwind/perfunwind/internal/testing/stitchscore"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: stitch FILE...")
	}
	for _, path := range os.Args[1:] {
		score, err := stitchscore.Measure(context.Background(), 8<<10, path)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %v\n", filepath.Base(path), score)
	}
}
