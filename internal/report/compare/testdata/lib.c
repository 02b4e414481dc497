// Built without frame pointers, and then using the register as such code may; or with -DFRAMES, and them.
#if defined(__x86_64__)
#define FP "rbp"
#elif defined(__i386__)
#define FP "ebp"
#elif defined(__aarch64__)
#define FP "x29"
#else
#define FP "r11"
#endif

#ifdef FRAMES
#define HOLDING(value) void *held = (value)
#else
#define HOLDING(value) register void *held __asm__(FP) = (value)
#endif

__attribute__((noinline)) static void nothing(void) { __asm__ volatile(""); }

#define SPIN(n) \
	for (long i = 0; i < (n); i++) __asm__ volatile("" : "+r"(held) : : "memory"); \
	nothing(); \
	__asm__ volatile("")

void keeps(void (*callback)(long), long n) {
	callback(n);
	__asm__ volatile("");
}

void clears(long n) {
	HOLDING(0);
	SPIN(n);
}

void strays(long n) {
	long numbers[8] = {11, 12, 13, 14, 15, 16, 17, 18};
	HOLDING(&numbers[4]);
	SPIN(n);
}
