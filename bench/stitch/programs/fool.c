// A program built to fool stitching: two callers with equal frames take turns above one frame that is larger
// than the copy. Usage: fool SECONDS. Each turn is written so that a different kind of evidence misleads.
#include <stdlib.h>
#include <time.h>

#define FUNCTION __attribute__((noipa)) static void

static volatile long sink;

FUNCTION spin(long n) {
  for (long i = 0; i < n; i++) sink += i;
}

// Each scene has its own large frame, and a pair of callers. Only a caller that works is ever seen in a sample.
#define SCENE(name, call, first_works, second_works) \
  FUNCTION name##_large(long n) {                    \
    volatile char room[12000];                       \
    room[0] = 0;                                     \
    spin(n);                                         \
    sink += room[0];                                 \
  }                                                  \
  void (*volatile name##_pointer)(long) = name##_large; \
  FUNCTION name##_first(long n) {                    \
    spin(first_works * n);                           \
    call(n);                                         \
    sink++;                                          \
  }                                                  \
  FUNCTION name##_second(long n) {                   \
    spin(second_works * n);                          \
    call(n);                                         \
    sink--;                                          \
  }

SCENE(both, both_large, 1, 1)
SCENE(one, one_large, 1, 0)
SCENE(neither, neither_large, 0, 0)
SCENE(indirect, indirect_pointer, 1, 0)

// Here the large frame is not the last one that the copy reaches: the two callers share a function above it.
FUNCTION shared_large(long n) {
  volatile char room[12000];
  room[0] = 0;
  spin(n);
  sink += room[0];
}

FUNCTION shared(long n, long own) {
  spin(own);
  shared_large(n);
  sink++;
}

FUNCTION shared_first(long n) {
  shared(n, n);
  sink++;
}

FUNCTION shared_second(long n) {
  shared(n, 0);
  sink--;
}

#define TURNS(name, n) \
  name##_first(n);     \
  name##_second(n)

// The kernel's copy stops at a page that was never written, which would leave no truth to compare with.
FUNCTION touch_stack(void) {
  volatile char room[32768];
  for (size_t i = 0; i < sizeof room; i++) room[i] = 0;
}

int main(int argc, char **argv) {
  touch_stack();
  double seconds = argc > 1 ? atof(argv[1]) : 1;
  while (clock() < seconds * CLOCKS_PER_SEC) {
    // Turns are shorter than the time between samples, and longer.
    long n = 20000L << rand() % 8;
    spin(n);
    TURNS(both, n);
    TURNS(one, n);
    TURNS(neither, n);
    TURNS(indirect, n);
    TURNS(shared, n);
  }
}
