package perfdata_test

import (
	"fmt"
	"log"

	"github.com/perfunwind/perfunwind/perfdata"
)

func Example() {
	reader, err := perfdata.Open("../testdata/demo.data")
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	var sample perfdata.Sample
	samples := 0
	for record := reader.Next(); record != nil; record = reader.Next() {
		if record.Type == perfdata.RecordSample && record.Sample(&sample) && len(sample.Stack) > 0 {
			samples++
		}
	}
	if err := reader.Err(); err != nil {
		log.Fatal(err)
	}
	for _, damage := range reader.Damage() {
		log.Print(damage)
	}
	fmt.Printf("%d samples of %s with a stack copy, on %v\n", samples, reader.Events[0].BaseName(), reader.Arch())
	// Output: 129 samples of cpu-clock with a stack copy, on x86-64
}
