// Each body is on a line of its own, which ends with the name that it must get.
// A line's number is in its code, so that no two bodies can be merged.
volatile long sink;
#define SPIN for (long i = 0; i < 12000000; i++) sink = i + __LINE__
#define CALLED __attribute__((noinline))
template <class F> CALLED void run(F f) { f(); sink = 0; }
template <class F> CALLED void both(F f) {
	f();
	void (F::*volatile call)() const = &F::operator();
	(f.*call)();
}
// EDIT
static auto first = [] { SPIN; }; // first::{lambda#1}::operator()
static auto second =
	[] { SPIN; }; // second::{lambda#1}::operator()

namespace app {
struct Worker { void work(); };
void Worker::work() {
	both([] { SPIN; }); // app::Worker::work::{lambda#1}::operator()
	run([this] { SPIN; }); // app::Worker::work::{lambda#2}::operator()
}
template <class T> static void each(T) {
	both([] { SPIN; }); // app::each::{lambda#1}::operator()
	run([] { SPIN; }); // app::each::{lambda#2}::operator()
}
} // namespace app

int main() {
	both([] { SPIN; }); // main::{lambda#1}::operator()
	if (long n = sink; n != -1) {
		run([n] { SPIN; }); // main::{lambda#2}::operator()
	}
	auto generic = [](auto) CALLED { SPIN; }; // main::{lambda#3}::operator()
	generic(1);
	run([] {
		both([] { SPIN; }); // main::{lambda#4}::operator()::{lambda#1}::operator()
		run([] { SPIN; }); // main::{lambda#4}::operator()::{lambda#2}::operator()
	});
	struct { void operator()() const { SPIN; } } a; // main::{unnamed type#1}::operator()
	struct { void operator()() const { SPIN; } } b; // main::{unnamed type#2}::operator()
	both(a);
	run(b);
	{
		struct Task { void operator()() const { SPIN; } }; // main::Task::operator()
		both(Task());
	}
	{
		struct Task { void operator()() const { SPIN; } }; // main::Task::operator()#2
		both(Task());
	}
	both(first);
	run(second);
	app::Worker().work();
	app::each(1);
}
