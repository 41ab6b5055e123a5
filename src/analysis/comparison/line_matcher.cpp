#include "line_matcher.hpp"

#include <set>

#include "pysample/analysis/labels.hpp"

namespace pysample::analysis {
namespace {

// A line with less of the run's time is missing from some runs by chance.
constexpr double kLeastShareToMatch = 0.02;

struct FunctionLines {
  std::string file;
  std::map<std::int64_t, std::pair<double, std::string>> lines;  // Their seconds and callees.
  std::map<std::int64_t, std::string> large;                     // The callees of the large ones.
};
using Functions =
    std::map<std::pair<std::string, std::string>, FunctionLines>;  // Name, file's name.

Functions functions_of(const Run& run) {
  Functions functions;
  for (const Repeat& repeat : run.repeats) {
    for (const auto& [site, seconds] : repeat.lines) {
      FunctionLines& function = functions[{site.function, std::string(short_path(site.file))}];
      function.file = site.file;
      auto& [sum, callee] = function.lines[site.line];
      sum += seconds / static_cast<double>(run.repeats.size());
      callee = site.callee;
      if (sum > kLeastShareToMatch * run.wall) function.large[site.line] = callee;
    }
  }
  return functions;
}

// A script may have been renamed, so a file that only one run has matches one that only the other
// has.
const FunctionLines* counterpart(const Functions& own, const Functions::key_type& key,
                                 const Functions& last) {
  if (last.contains(key)) return &last.at(key);
  const auto has_file = [](const Functions& functions, const std::string& file) {
    return std::ranges::any_of(functions,
                               [&](const auto& one) { return one.first.second == file; });
  };
  for (const auto& [other, function] : last) {
    if (other.first == key.first && !has_file(own, other.second) && !has_file(last, key.second))
      return &function;
  }
  return nullptr;
}

// An edit moves the lines from some line on by one distance. This finds the move after which most
// large lines have their like in `now`.
std::pair<std::int64_t, std::int64_t> find_move(const FunctionLines& before,
                                                const FunctionLines& now) {
  const auto matches = [&](std::int64_t from, std::int64_t distance) {
    return std::ranges::count_if(before.large, [&](const auto& line) {
      const auto other = now.large.find(line.first + (line.first >= from ? distance : 0));
      return other != now.large.end() && other->second == line.second;
    });
  };
  std::pair<std::int64_t, std::int64_t> best;
  auto most = matches(0, 0);
  for (const auto& [from, callee] : before.large) {
    for (const auto& [to, other] : now.large) {
      const auto count = matches(from, to - from);
      if (count > most) std::tie(most, best) = std::pair(count, std::pair(from, to - from));
    }
  }
  return best;
}

}  // namespace

std::map<Site, std::vector<double>> match_lines(std::span<const Run> runs, bool are_of_same_code) {
  std::map<Site, std::vector<double>> result;
  const Functions last = functions_of(runs.back());
  for (std::size_t index = runs.size(); index-- > 0;) {
    const Functions own = functions_of(runs[index]);
    for (const auto& [key, function] : own) {
      const FunctionLines* now = counterpart(own, key, last);
      const auto [from, distance] = now != nullptr && !are_of_same_code
                                        ? find_move(function, *now)
                                        : std::pair<std::int64_t, std::int64_t>();
      for (const auto& [line, content] : function.lines) {
        const Site site{.function = key.first,
                        .file = (now != nullptr ? *now : function).file,
                        .line = static_cast<std::uint32_t>(line + (line >= from ? distance : 0)),
                        .callee = content.second};
        result.try_emplace(site, runs.size()).first->second[index] += content.first;
      }
    }
  }
  return result;
}

}  // namespace pysample::analysis
