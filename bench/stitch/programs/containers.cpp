// Work for a C++ compiler: templates to parse, instantiate and optimize.
#include <algorithm>
#include <functional>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

std::string summarize(const std::string &text) {
  std::regex word("[a-z]+");
  std::unordered_map<std::string, int> counts;
  for (std::sregex_iterator i(text.begin(), text.end(), word), end; i != end; ++i) counts[i->str()]++;
  std::map<int, std::vector<std::string>, std::greater<int>> ranks;
  for (auto &[name, count] : counts) ranks[count].push_back(name);
  std::ostringstream out;
  for (auto &[count, names] : ranks) {
    std::stable_sort(names.begin(), names.end());
    for (auto &name : names) out << count << ' ' << name << '\n';
  }
  return out.str();
}
