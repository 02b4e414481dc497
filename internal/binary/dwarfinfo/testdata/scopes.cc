#include <map>

volatile int sink;

namespace app {
namespace {
struct Hidden {
	int method(int n);
};

__attribute__((noinline)) int Hidden::method(int n) { return sink += n; }
}

static __attribute__((noinline)) int count(int n) {
	std::map<int, int> seen;
	auto note = [&](int i) __attribute__((noinline)) { seen[i * sink]++; };
	for (int i = 0; i < n; i++)
		note(i);
	if (seen.size() == 99)
		throw n;
	return Hidden().method(seen.size());
}
}

int main(int argc, char **) {
	try {
		return app::count(argc);
	} catch (int n) {
		return n;
	}
}
