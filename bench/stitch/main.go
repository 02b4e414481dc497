// Stitch measures how many stacks --stitch restores, and how many of those are wrong,
// on recordings made with --call-graph dwarf,65528.
//
//	go run ./bench/stitch FILE...
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/perfunwind/perfunwind/internal/testing/stitchscore"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: stitch FILE...")
	}
	for _, path := range os.Args[1:] {
		for _, size := range []int{2 << 10, 8 << 10} {
			score, err := stitchscore.Measure(context.Background(), path, size)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%s, cut to %d bytes: %v\n", path, size, score)
		}
	}
}
