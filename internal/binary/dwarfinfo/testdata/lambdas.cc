volatile int sink;

template <class F> static void run(F f) { f(); }
static auto outside = [] { sink = 1; };

int main() {
	run(outside);
	run([] { run([] { sink = 2; }); });
	{ struct Task { void operator()() { sink = 3; } }; run(Task()); }
	{ struct Task { void operator()() { sink = 4; } }; run(Task()); }
	struct { void operator()() { sink = 5; } } unnamed;
	run(unnamed);
}
