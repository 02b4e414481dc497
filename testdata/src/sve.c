/* Frames that hold SVE vectors, whose size the CFI computes from the vector length. */
#include <arm_sve.h>
#include "fixture.h"

OUTLINED word leaf(word x) {
	SPIN(x, 20);
	return x;
}

#define SPILLS(name, callee) \
	OUTLINED word name(word x) { \
		svuint64_t kept = svindex_u64(x, 1); \
		__asm__ volatile("" : "+w"(kept)); \
		SPIN(x, 10); \
		x = callee(x); \
		return svaddv(svptrue_b64(), kept) + x; \
	}

SPILLS(inner, leaf)
SPILLS(outer, inner)

int main(void) {
	for (word pass = 0; pass < 200000; pass++)
		outer(pass);
	return 0;
}
