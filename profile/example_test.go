package profile_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/perfunwind/perfunwind/profile"
)

func Example() {
	// The zero Options serve on the machine that made the recording. This one's binary is elsewhere.
	opts := profile.Options{SymFS: "../testdata/root"}
	result, err := profile.Convert(context.Background(), opts, "../testdata/demo.data")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Stats.Samples, "samples,", result.Stats.Complete, "with a complete stack")
	for _, problem := range result.Stats.Problems {
		fmt.Println(problem.What, problem.Remedy)
	}

	file, err := os.CreateTemp("", "cpu-*.pb.gz")
	if err != nil {
		log.Fatal(err)
	}
	defer os.Remove(file.Name())
	if _, err := result.WriteTo(file); err != nil {
		log.Fatal(err)
	}
	if err := file.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 129 samples, 129 with a complete stack
}

func ExampleResult_Profile() {
	opts := profile.Options{SymFS: "../testdata/root", Filter: profile.Filter{Comm: "demo"}}
	result, err := profile.Convert(context.Background(), opts, "../testdata/demo.data")
	if err != nil {
		log.Fatal(err)
	}
	p, err := result.Profile()
	if err != nil {
		log.Fatal(err)
	}
	for _, column := range p.SampleType {
		fmt.Println(column.Type, column.Unit)
	}
	// Output:
	// samples count
	// cpu nanoseconds
}
