// Built with frame pointers. Its time goes to four places, one for each class.
#include <stdlib.h>

void keeps(void (*callback)(long), long n);
void clears(long n);
void strays(long n);

__attribute__((noinline)) void nothing(void) { __asm__ volatile(""); }

// The calls make these build a frame, whatever the compiler does for leaves.
__attribute__((noinline)) void callback(long n) {
	for (long i = 0; i < n; i++) __asm__ volatile("");
	nothing();
	__asm__ volatile("");
}

__attribute__((noinline)) void own(long n) {
	for (long i = 0; i < n; i++) __asm__ volatile("nop");
	nothing();
	__asm__ volatile("");
}

__attribute__((noinline)) void work(long n) {
	own(n);
	keeps(callback, n);
	clears(n);
	strays(n);
	__asm__ volatile("");
}

int main(int argc, char **argv) {
	for (int i = 0; i < 20; i++) work(atol(argv[1]));
	return 0;
}
