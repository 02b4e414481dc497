extern volatile int sink;

static inline __attribute__((always_inline)) int inner(int n) {
	sink = n;
	return sink * 7;
}

static inline __attribute__((always_inline)) int middle(int n) {
	for (int i = 0; i < (n & 3); i++)
		sink += inner(i);
	return inner(n) + 1;
}

static inline __attribute__((always_inline)) int outer(int n) {
	if (sink & 1)
		return middle(n);
	return middle(sink) - inner(n);
}
