#include <algorithm>
#include <ctime>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace words {
template <class Key> struct Index {
	std::map<Key, int> counts;
	__attribute__((noinline)) void add(const Key &key) { counts[key]++; }
};

__attribute__((noinline)) static void refuse(int n) {
	if (n % 500 == 0) throw std::runtime_error("refused");
}

__attribute__((noinline)) size_t count() {
	std::vector<std::string> all;
	for (int i = 0; i < 5000; i++) {
		try {
			refuse(i);
			all.push_back(std::to_string(i * 7919 % 1009));
		} catch (const std::exception &) {
		}
	}
	std::sort(all.begin(), all.end(), [](auto &a, auto &b) { return a > b; });
	Index<std::string> index;
	for (auto &word : all) index.add(word);
	return index.counts.size();
}
} // namespace words

int main() {
	while (clock() < CLOCKS_PER_SEC / 2 && words::count()) {}
}
