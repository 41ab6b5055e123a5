#include <fmt/format.h>

#include "pysample/analysis/labels.hpp"
#include "pysample/report/report.hpp"

namespace pysample::reporting {
namespace {

// A branch with less than this share of all time is left out.
constexpr double kSmallestShare = 0.01;

void write_branches(const analysis::CallTree& tree, TextPage& page) {
  const std::vector<analysis::Weight> totals = tree.totals();
  const double whole = totals[profile::kEmptyStack].seconds;
  auto children = tree.children();
  for (auto& siblings : children) {
    std::erase_if(siblings, [&](auto node) {
      return totals[node].empty() || totals[node].seconds < kSmallestShare * whole;
    });
    std::ranges::stable_sort(siblings, std::greater(),
                             [&](auto node) { return totals[node].seconds; });
  }
  // An only child is not indented further once the indentation takes a third of the page's width.
  std::vector<std::pair<std::string, std::size_t>> indents{{"", 0}};
  const auto enter = [&](profile::StackId node) {
    const profile::StackId parent = tree.stacks().nodes[node].parent;
    const bool is_last = children[parent].back() == node;
    const auto [indent, columns] = indents.back();
    const bool is_root = parent == profile::kEmptyStack;
    const bool stays = is_root || (children[parent].size() == 1 && columns > page.width() / 3);
    const std::string numbers = fmt::format("{:8.3f} s {:3.0f}% ", totals[node].seconds,
                                            whole > 0 ? 100 * totals[node].seconds / whole : 0);
    const std::size_t used = numbers.size() + columns + (is_root ? 0 : 3);
    page.line(
        numbers + indent +
        (is_root   ? ""
         : is_last ? "└─ "
                   : "├─ ") +
        shortened(short_label(tree.frame(node)), page.width() - std::min(page.width(), used)));
    indents.emplace_back(stays ? indent : indent + (is_last ? "  " : "│ "),
                         columns + (stays ? 0 : 2));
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
