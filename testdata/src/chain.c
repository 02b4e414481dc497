/* One chain of calls with frames of several shapes. With few ROUNDS, many
 * samples fall in prologues and epilogues; with many, none do. */
#include "fixture.h"

OUTLINED word leaf(word x) {
	FRAME(x);
	SPIN(x, ROUNDS);
	return x;
}

INLINED word inlined(word x) {
	x = leaf(x);
	PIN(x);
	return x;
}

OUTLINED word grows(word x) {
	char *more = __builtin_alloca(16 + x % 32);
	PIN(more);
	SPIN(x, ROUNDS);
	return inlined(x);
}

OUTLINED word saves(word x) {
	word a = x, b = x, c = x;
	PIN(a); PIN(b); PIN(c);
	SPIN(x, ROUNDS);
	return grows(x) + a + b + c;
}

int main(void) {
	for (word pass = 0; pass < 20000000 / (ROUNDS + 2); pass++)
		saves(pass);
	return 0;
}
