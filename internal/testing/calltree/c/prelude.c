#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef unsigned long word;
typedef word step(word);

#ifdef __clang__
#define OUTLINED __attribute__((noinline))
#else
#define OUTLINED __attribute__((noipa))
#endif
#define INLINED __attribute__((always_inline)) static inline

/* PIN hides a value from the optimizer, and OPAQUE the memory behind a pointer. */
#define PIN(v) __asm__ volatile("" : "+r"(v))
#define OPAQUE(p) __asm__ volatile("" : : "r"(p) : "memory")
#define CHURN(v, rounds, salt) \
	for (int round = 0; round < (rounds); round++) { v = v * 37 + (salt); PIN(v); }

/* The default model would have a library call __tls_get_addr from every function. */
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec"), unused))
PER_THREAD char scratch[512];
PER_THREAD struct timespec moment;
static volatile size_t copy_length __attribute__((unused)) = 192;

/* HAND_OVER has callee run from the callback that trigger leads to. */
PER_THREAD step *volatile handed_callee;
PER_THREAD volatile word handed_value;
#define HAND_OVER(callee, v, trigger) \
	do { handed_callee = callee; handed_value = v; trigger; v = handed_value; } while (0)

static void on_signal(int number) {
	handed_value = handed_callee(handed_value) + number;
}

__attribute__((unused)) static int on_compare(const void *left, const void *right) {
	handed_value = handed_callee(handed_value);
	return left != right;
}

__attribute__((constructor)) static void catch_signal(void) {
	struct sigaction action = {.sa_handler = on_signal};
	sigaction(SIGUSR1, &action, NULL);
}
