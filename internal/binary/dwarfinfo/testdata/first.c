#include "shared.h"

int second(int);

__attribute__((cold, noinline)) static void complain(int n) { sink = n; }

// The linker discards this one. It is long enough to reach from 0 into real code.
int discarded(int n) {
	__asm__ volatile(".fill 16384, 1, 0");
	return outer(n);
}

__attribute__((noinline)) static int split(int n, int constant) {
	for (int i = 0; i < n; i++) {
		int local = outer(i + constant);
		if (local == 12345) {
			complain(local);
			complain(middle(n));
		}
	}
	return sink;
}

int main(int argc, char **argv) {
#ifndef __clang__
	__attribute__((noinline)) int nested(int n) { return middle(n + argc); }
	sink = nested(sink);
#endif
	return split(argc, 3) + second(argv[0][0]);
}
