/* Calls that are easy to get wrong. Built in source order and with no padding. */
#include "fixture.h"

enum { ROUNDS = 12000000 };

OUTLINED word bottom(word x) {
	SPIN(x, ROUNDS);
	return x;
}

OUTLINED word recurse(word x, int depth) {
	x = depth > 1 ? recurse(x, depth - 1) : bottom(x);
	PIN(x);
	return x;
}

OUTLINED word tail_callee(word x) {
	SPIN(x, ROUNDS);
	return x;
}

/* Once it has jumped, nothing on the stack says that it ran. */
OUTLINED word tail_caller(word x) {
	SPIN(x, ROUNDS);
	return tail_callee(x);
}

OUTLINED _Noreturn void never_returns(word x) {
	SPIN(x, ROUNDS);
	quit();
}

/* The call is its last instruction, so the return address lies in bystander. */
OUTLINED void ends_in_call(word x) {
	FRAME(x);
	never_returns(x);
}

OUTLINED void bystander(void) {}

int main(void) {
	ends_in_call(tail_caller(recurse(1, 5)));
	return 0;
}
