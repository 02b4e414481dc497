/* Plays a JIT on x86-64 for the CPU seconds given as argument: writes 100,000
 * functions with frame pointers, lists them in a perf map, and runs them. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef __x86_64__
#error "this program writes x86-64 code"
#endif

enum { FUNCTIONS = 100000, CHAIN = 10, SIZE = 32, CALL_AT = 13, CALL_SIZE = 5 };

static const unsigned char body[] = {
	0x55,                   /* push %rbp */
	0x48, 0x89, 0xe5,       /* mov %rsp, %rbp */
	0xb9, 100, 0, 0, 0,     /* mov $100, %ecx */
	0xff, 0xc9,             /* 1: dec %ecx */
	0x75, 0xfc,             /* jnz 1b */
	0xe8, SIZE - CALL_AT - CALL_SIZE, 0, 0, 0, /* call the next function */
	0x5d,                   /* pop %rbp */
	0xc3,                   /* ret */
};

int main(int argc, char **argv) {
	char path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	unsigned char *code = mmap(NULL, FUNCTIONS * SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 2 || !map || code == MAP_FAILED)
		return 1;

	for (int i = 0; i < FUNCTIONS; i++) {
		unsigned char *function = memcpy(code + i * SIZE, body, sizeof body);
		if (i % CHAIN == CHAIN - 1)
			memset(function + CALL_AT, 0x90, CALL_SIZE); /* nop: the chain ends here */
		fprintf(map, "%lx %zx method%d /app/module%d.js:%d\n", (uintptr_t)function, sizeof body, i, i / 100, i % 100 + 1);
	}
	if (fclose(map))
		return 1;

	while (clock() < atof(argv[1]) * CLOCKS_PER_SEC)
		for (int i = 0; i < FUNCTIONS; i += CHAIN)
			((void (*)(void))(code + i * SIZE))();
	return 0;
}
