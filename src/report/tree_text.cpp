#include <fmt/format.h>

#include "pysample/analysis/labels.hpp"
#include "pysample/report/report.hpp"

namespace pysample::reporting {
namespace {

// A branch with less than this share of all time is left out.
constexpr double kSmallestShare = 0.01;
// Deeper calls state their depth instead of being indented further, since the indentation of a deep
// recursion would grow with the square of its depth.
constexpr std::size_t kDeepestIndented = 60;
// However deep a call is, this many characters of its name are shown.
constexpr std::size_t kLeastNameRoom = 40;

void write_branches(const analysis::CallTree& tree, TextPage& page) {
  const std::vector<analysis::Weight> totals = tree.totals();
  const double whole = totals[profile::kEmptyStack].seconds;
  const auto is_shown = [&](profile::StackId node) {
    return !totals[node].empty() && totals[node].seconds >= kSmallestShare * whole;
  };
  analysis::Children children(tree.stacks());
  for (profile::StackId parent = 0; parent < tree.size(); ++parent) {
    if (!is_shown(parent)) continue;
    std::ranges::stable_sort(children[parent], std::greater(),
                             [&](auto node) { return totals[node].seconds; });
  }
  std::vector<std::string> indents{""};
  const auto enter = [&](profile::StackId node) {
    if (!is_shown(node)) return false;
    const auto siblings = children[tree.stacks().nodes[node].parent];
    const bool is_last = *std::find_if(siblings.rbegin(), siblings.rend(), is_shown) == node;
    const std::size_t depth = indents.size() - 1;
    const bool is_too_deep = depth > kDeepestIndented;
    const std::string amount = tree.lacks_times ? fmt::format("{:8} samples", totals[node].samples)
                                                : fmt::format("{:8.3f} s", totals[node].seconds);
    const std::string numbers =
        fmt::format("{} {:3.0f}% ", amount, whole > 0 ? 100 * totals[node].seconds / whole : 0);
    std::string branch = is_last ? "└─ " : "├─ ";
    if (depth == 0) branch.clear();
    if (is_too_deep) branch = fmt::format("[{}] ", depth);
    const std::size_t used =
        std::min(numbers.size() + 2 * depth + 1, page.width() - kLeastNameRoom);
    page.line(numbers + indents.back() + branch + page.fitted(short_label(tree.frame(node)), used));
    indents.push_back(depth == 0 || is_too_deep ? indents.back()
                                                : indents.back() + (is_last ? "  " : "│ "));
    return true;
  };
  analysis::walk(children, enter, [&](profile::StackId) { indents.pop_back(); });
}

}  // namespace

void write_tree(const analysis::CallTree& tree, TextPage& page) {
  page.heading(tree.estimated ? "Call tree, estimated from caller edges" : "Call tree");
  write_branches(analysis::simplified(tree), page);
}

void write_bottom_up(const analysis::CallTree& tree, TextPage& page) {
  page.heading(tree.estimated ? "Bottom-up tree, estimated from caller edges"
                              : "Bottom-up tree: own time, then the callers");
  write_branches(analysis::inverted(analysis::simplified(tree)), page);
}

}  // namespace pysample::reporting
