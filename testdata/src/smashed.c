/* Three functions damage their own frame records for a while. Built with frame
 * pointers, and on 32-bit ARM with the APCS frames that the kernel follows. */
#include "fixture.h"

#ifdef __arm__
enum { CALLER_FP = -3, RETURN = -1 };
#elif defined __riscv
enum { CALLER_FP = -2, RETURN = -1 };
#else
enum { CALLER_FP = 0, RETURN = 1 };
#endif

OUTLINED word leaf(word x) {
	FRAME(x);
	SPIN(x, 5000000);
	return x;
}

#define SMASH(name, slot, junk) \
	OUTLINED word name(word x) { \
		volatile word *record = __builtin_frame_address(0), kept = record[slot]; \
		record[slot] = junk; \
		x = leaf(x); \
		record[slot] = kept; \
		return x; \
	}

SMASH(bad_return, RETURN, (word)0x4141414141414141)
SMASH(self_loop, CALLER_FP, (word)record)
SMASH(wild_pointer, CALLER_FP, (word)0x4141414141414140)

/* After alloca, nothing but the frame pointer leads to the caller. */
OUTLINED word outer(word x) {
	char *more = __builtin_alloca(16 + x % 2);
	PIN(more);
	x = wild_pointer(self_loop(bad_return(x)));
	PIN(x);
	return x;
}

int main(void) {
	return outer(1) == 0;
}
