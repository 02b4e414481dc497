/* What the fixtures share. They use no library: start-ARCH.S is all their runtime. */
typedef unsigned long word;

#define OUTLINED __attribute__((noipa))
#define INLINED __attribute__((always_inline)) static inline

/* PIN hides a value from the optimizer. After a call it prevents a tail call. */
#define PIN(v) __asm__ volatile("" : "+r"(v) : : "memory")

/* SPIN burns time with no frame of its own, not even an inlined one. */
#define SPIN(v, rounds) \
	for (long round = 0; round < (rounds); round++) { v = v * 37 + 1; PIN(v); }

/* FRAME makes a function use the stack, so that even a leaf has a prologue. */
#define FRAME(v) volatile word local[2] = {v, v}; v += local[1]

_Noreturn void quit(void);
