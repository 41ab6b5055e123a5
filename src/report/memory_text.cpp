#include "memory_text.hpp"

#include "pysample/analysis/wording.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

// A line as it is on the rank where its peak is the largest.
struct LargestUse {
  const LineAllocations* line = nullptr;
  const RankSummary* rank = nullptr;
  std::size_t ranks = 0;
};

std::vector<LargestUse> largest_uses(const std::vector<const RankSummary*>& ranks) {
  const auto size_of = [](const LineAllocations* line) {
    return std::pair(std::max(line->sum.peak_bytes, line->sum.live_bytes),
                     line->sum.allocated_bytes);
  };
  std::map<Site, LargestUse> by_line;
  for (const RankSummary* rank : ranks) {
    if (!rank->allocations) continue;
    for (const LineAllocations& line : rank->allocations->lines) {
      LargestUse& use = by_line[line.site];
      if (use.ranks++ == 0 || size_of(&line) > size_of(use.line)) use = {&line, rank, use.ranks};
    }
  }
  std::vector<LargestUse> uses;
  uses.reserve(by_line.size());
  for (const auto& [site, use] : by_line) uses.push_back(use);
  std::ranges::stable_sort(uses, std::greater(),
                           [&](const LargestUse& use) { return size_of(use.line); });
  return uses;
}

// The first `count` by what they hold, and also the line that allocates the most.
std::vector<LargestUse> uses_to_show(const std::vector<LargestUse>& all, std::size_t count) {
  // A line with less than this share of the first one's bytes is left out.
  constexpr std::uint64_t kLeastShareDivisor = 1000;
  std::vector<LargestUse> shown;
  const auto busiest = std::ranges::max_element(
      all, {}, [](const LargestUse& use) { return use.line->sum.allocated_bytes; });
  for (const LargestUse& use : all) {
    const std::uint64_t held = std::max(use.line->sum.peak_bytes, use.line->sum.live_bytes);
    const bool is_large = held >= all.front().line->sum.peak_bytes / kLeastShareDivisor;
    if ((shown.size() < count && is_large) || &use == &*busiest) shown.push_back(use);
  }
  return shown;
}

}  // namespace

void write_peak(const Job& job, std::size_t host_count, TextPage& page) {
  const profile::ResidentMemory peak = job.peak_of_host();
  if (peak.total() == 0) return;
  std::string text = fmt::format("peak memory {}{}", bytes_text(peak.total()),
                                 host_count > 1 ? " on the fullest host" : "");
  if (job.ranks.front().memory.knows_kinds()) {
    text += fmt::format(": {} private, {} shared, {} mapped files", bytes_text(peak.private_bytes),
                        bytes_text(peak.shared_bytes), bytes_text(peak.file_bytes));
  }
  page.paragraph(text);
}

bool write_allocations(const Report& report, std::size_t count, TextPage& page) {
  std::vector<const RankSummary*> ranks = all_of(report.jobs);
  std::erase_if(ranks, [](const RankSummary* rank) { return !rank->allocations; });
  if (ranks.empty()) return false;
  const bool has_several = ranks.size() > 1;
  page.heading(has_several ? "Memory by line, on the rank where the line holds the most"
                           : "Memory by line");
  std::vector<TextPage::Row> rows{{"at the peak", "at the end", "allocated"}};
  if (has_several) rows[0].insert(rows[0].end(), {"(rank)", "ranks"});
  rows[0].emplace_back("line");
  bool has_estimate = false;
  for (const auto& [line, rank, rank_count] : uses_to_show(largest_uses(ranks), count)) {
    TextPage::Row& row = rows.emplace_back();
    for (const std::uint64_t bytes :
         {line->sum.peak_bytes, line->sum.live_bytes, line->sum.allocated_bytes})
      row.push_back(fmt::format("{}{}", line->is_estimated ? "~" : "",
                                bytes_text(static_cast<double>(bytes))));
    has_estimate = has_estimate || line->is_estimated;
    const auto number = rank->rank();
    if (has_several)
      row.insert(row.end(),
                 {number ? fmt::format("({})", *number) : "-", std::to_string(rank_count)});
    row.push_back(line->site.name() + (line->is_import ? " > import" : ""));
  }
  page.table(rows, rows[0].size() - 1);
  if (has_estimate) {
    page.paragraph(
        "~ Estimated from how the resident memory changed while the line ran, since the library "
        "that it calls has an allocator of its own.");
  }
  page.paragraph(
      describe_unexplained_memory(*std::ranges::max(ranks, {}, &RankSummary::peak_bytes)));
  if (std::ranges::any_of(ranks, [](const RankSummary* rank) {
        return rank->allocations && !rank->allocations->is_complete;
      })) {
    page.paragraph(
        "The counts are too low: some blocks, mappings or child processes could not be followed.");
  }
  return true;
}

void write_growth(const SiteCosts& costs, std::size_t count, TextPage& page) {
  // A line that added less than this to the peak of memory is not listed.
  constexpr double kLeastBytes = 10 << 20;
  std::vector<std::pair<Site, SiteCost>> lines(costs.begin(), costs.end());
  std::ranges::stable_sort(lines, std::greater(),
                           [](const auto& line) { return line.second.bytes_grown; });
  std::vector<TextPage::Row> rows{{"grew by", "line"}};
  for (const auto& [site, cost] : first_of(lines, count)) {
    if (cost.bytes_grown >= kLeastBytes)
      rows.push_back({bytes_text(cost.bytes_grown), site.name()});
  }
  if (rows.size() == 1) return;
  page.heading("Peak memory by the line that ran; --memory shows which line holds it");
  page.table(rows, 1);
}

}  // namespace pysample::reporting
