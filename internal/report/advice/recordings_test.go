package advice_test

import "testing"

func TestNoSamples(t *testing.T) {
	needsX86(t)
	program := build(t, plainMain)
	follow(t, "record for longer", run(t, dwarf+" -F 1", program), run(t, dwarf, program))
}

func TestLostSamples(t *testing.T) {
	needsX86(t)
	program := build(t, plainMain)
	follow(t, "record with a larger -m", run(t, dwarf+",32768 -m 8", program),
		run(t, dwarf+",32768 -m 16M", program), run(t, dwarf+",1024 -m 64", program))
}

func TestWaitsWithoutStacks(t *testing.T) {
	needsX86(t)
	program := build(t, `
		#include <unistd.h>
		int main(void) { for (int i = 0; i < 30; i++) usleep(1000); }`)
	const switches = dwarf + " --switch-events -e context-switches/period="
	follow(t, "context-switches/period=1/", run(t, switches+"10/", program), run(t, switches+"1/", program))
}
