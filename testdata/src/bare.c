/* Built twice: with -DBARE for the function that has neither CFI nor a frame
 * pointer, and without for the rest, which has both. While bare runs, the frame
 * pointer is still caller's: following it would skip caller unnoticed. */
#include "fixture.h"

word bare(word x), callback(word x);

#ifdef BARE
word bare(word x) {
	FRAME(x);
	return callback(x) + local[0];
}
#else
OUTLINED word callback(word x) {
	FRAME(x);
	SPIN(x, 20000000);
	return x;
}

OUTLINED word caller(word x) {
	SPIN(x, 10000000);
	return bare(x) + 1;
}

int main(void) {
	return caller(1) == 0;
}
#endif
