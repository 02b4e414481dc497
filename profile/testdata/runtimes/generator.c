// A JIT of one function, which has no frame pointer. Usage: generator dump|map [fork [own]]
//
// Its jitdump leaves the instructions out, so only the unwinding record can describe the frame.
// With "fork" a worker runs the code, while the parent makes other code, "later".
// With "own" the worker runs a copy of its own, at the address that the parent gives to that.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// sub $24,%rsp; call *%rdi; add $24,%rsp; ret
static const char code[] = "\x48\x83\xec\x18\xff\xd7\x48\x83\xc4\x18\xc3";
enum { size = sizeof code - 1, padded = 16 };
static FILE *out;

static void put(const void *data, size_t n) { fwrite(data, n, 1, out); }
static void u32(uint32_t v) { put(&v, 4); }
static void u64(uint64_t v) { put(&v, 8); }

static void record(uint32_t kind, uint32_t length) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	u32(kind), u32(16 + length), u64(t.tv_sec * 1000000000ULL + t.tv_nsec);
}

static void announce(int dump, void *at, const char *name) {
	if (dump) {
		record(4, 24 + 48 + 20), u64(48 + 20), u64(20), u64(0);
		u32(20), u32(0), put("\1zR\0\1\x78\x10\1\x1b\x0c\x07\x08\x90\x01\0\0", 16);           // the CIE
		u32(20), u32(28), u32(-(padded + 32)), u32(size), put("\0\x44\x0e\x20\x46\x0e\x08\0", 8); // the FDE
		put((char[20]){0}, 20);
		record(0, 40 + strlen(name) + 1), u32(getpid()), u32(getpid()), u64((long)at), u64((long)at), u64(size), u64(0);
		put(name, strlen(name) + 1);
	} else {
		fprintf(out, "%lx %x %s\n", (long)at, size, name);
	}
	fflush(out);
}

static void *generate(void) { return memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code, size); }

static void spin(void) {
	for (long i = 0; i < 300000000; i++) asm volatile("");
}

__attribute__((noipa)) void dispatch(void (*generated)(void (*)(void))) {
	asm volatile("xor %%ebp,%%ebp" ::: "rbp");
	generated(spin);
	asm volatile("");
}

int main(int argc, char **argv) {
	int dump = !strcmp(argv[1], "dump");
	char path[64];
	sprintf(path, dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	out = fopen(path, "w+");
	if (dump) {
		mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0);
		u32(0x4A695444), u32(1), u32(40), u32(62), u32(0), u32(getpid()), u64(0), u64(0);
	}
	void *first = generate();
	announce(dump, first, "generated");
	if (argc > 2 && fork() != 0) {
		announce(dump, dump ? first : generate(), "later");
		return wait(0) < 0;
	}
	dispatch(argc > 3 ? generate() : first);
	return 0;
}
