package fpwalk_test

import (
	"encoding/binary"
	"fmt"

	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/perfdata"
)

func ExampleChain_Walk() {
	// A real caller takes these from a sample: chains := sample.Chains(record.Mode()).
	var chains perfdata.Chains
	for _, addr := range []uint64{0x401000, 0x401111, 0x402222, 0x7ffc0000} {
		chains.User = binary.LittleEndian.AppendUint64(chains.User, addr)
	}
	executable := func(addr uint64) bool { return addr < 0x500000 }

	chain := fpwalk.NewChain(chains, &perfdata.Event{}, frame.AMD64)
	callers, end := chain.Walk(nil, executable)
	fmt.Printf("%#x, %#x: %v\n", chain.Leaf(), callers, end)
	// Output: 0x401000, [0x401111 0x402222]: no frame pointer
}
