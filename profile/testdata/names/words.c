#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char all[5000][8];

static inline int scramble(int n) {
	for (int i = 0; i < 20; i++) n = (n * 7919 + i) % 1009;
	return n;
}

static int t(const void *a, const void *b) { return -strcmp(a, b); }

__attribute__((noinline)) static void count(int size) {
	for (int i = 0; i < size; i++) snprintf(all[i], sizeof all[i], "%d", scramble(i));
	qsort(all, size, sizeof all[0], t);
}

int main(void) {
	while (clock() < CLOCKS_PER_SEC / 2) count(5000);
}
