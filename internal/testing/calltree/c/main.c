
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef LIBRARY
static unsigned long (*t)(unsigned long);
#else
unsigned long t(unsigned long);
#endif

static double budget = 1;
static volatile unsigned long result;

/* run counts CPU time, so that a busy machine gives as many samples as an idle one. */
__attribute__((noinline)) void run(unsigned long x) {
	struct timespec used;
	do {
		for (int pass = 0; pass < 16; pass++)
			x = t(x);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (used.tv_sec + used.tv_nsec * 1e-9 < budget);
	result = x;
}

void *worker(void *unused) {
	run(2);
	return unused;
}

int main(int argc, char **argv) {
	if (argc > 1)
		budget = strtod(argv[1], NULL);
#ifdef LIBRARY
	void *library = dlopen(LIBRARY, RTLD_NOW);
	if (!library || !(t = dlsym(library, "t"))) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
#endif
	pthread_t second;
	if (pthread_create(&second, NULL, worker, NULL))
		return 1;
	run(1);
	return pthread_join(second, NULL) != 0;
}
