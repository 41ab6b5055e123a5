// The memory finding, with and without allocations.
#include "catch.hpp"
#include "made_up_job.hpp"

using namespace made_up;

namespace {

// `mebibytes` gives the resident memory at each of 400 ticks.
Rank using_memory(const std::function<int(int tick)>& mebibytes, std::uint64_t limit = 4000) {
  Rank rank = repeating({{1, computing("solve", 5)}});
  rank.limits = {.memory_limit = MemoryLimit::Cgroup, .memory_bytes = limit << 20};
  rank.use = [=](int tick, Usage& usage) {
    usage[Counter::ResidentKiB] = static_cast<std::uint64_t>(mebibytes(tick)) << 10;
    usage[Counter::PeakResidentKiB] =
        std::max(usage[Counter::PeakResidentKiB], usage[Counter::ResidentKiB]);
  };
  return rank;
}

// Line 5 and line 6 hold these MiB at each tick, and the process has 50 MiB besides.
Rank allocating(const std::function<int(int)>& line_5, const std::function<int(int)>& line_6,
                std::uint64_t limit = 4000) {
  Rank rank = using_memory([=](int tick) { return 50 + line_5(tick) + line_6(tick); }, limit);
  rank.allocations = [=](int last_tick) {
    std::map<std::uint32_t, Allocated> lines;
    for (int tick = 0, peak = 0; tick <= last_tick; ++tick) {
      const bool is_peak = line_5(tick) + line_6(tick) > peak;
      peak = std::max(peak, line_5(tick) + line_6(tick));
      for (const auto& [number, mebibytes] : {std::pair{5U, line_5(tick)}, {6U, line_6(tick)}}) {
        Allocated& line = lines[number];
        const std::uint64_t bytes = static_cast<std::uint64_t>(mebibytes) << 20;
        line.allocated_bytes += bytes - std::min(bytes, line.live_bytes);
        line.live_bytes = bytes;
        if (is_peak) line.peak_bytes = bytes;
      }
    }
    return lines;
  };
  return rank;
}

int nothing_held(int /*tick*/) { return 0; }
int temporary_of_300(int tick) { return tick % 3 == 1 ? 300 : 0; }

Finding only_finding(const std::vector<Rank>& ranks) {
  const Report report = report_of(ranks);
  REQUIRE(kinds_of(report) == "memory");
  return report.findings[0];
}

bool says(const std::string& text, std::string_view words) {
  return text.find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("memory: growth to the end, or a peak near the limit, but not loading at the start") {
  const auto growing_until = [](int last_tick, std::uint64_t limit) {
    return kinds_of(report_of({using_memory(
        [=](int tick) { return 100 + 800 * std::min(tick, last_tick) / last_tick; }, limit)}));
  };
  CHECK(growing_until(400, 4000) == "memory");
  CHECK(growing_until(100, 4000).empty());
  CHECK(growing_until(270, 4000).empty());
  CHECK(growing_until(100, 1000) == "memory");
}

TEST_CASE("memory: a leak beside temporaries names no line without allocations") {
  const Finding finding = only_finding({using_memory(
      [](int tick) { return (tick < 20 ? 0 : 900) + tick + temporary_of_300(tick); })});
  CHECK(finding.site.file.empty());
  CHECK(says(finding.remedy, "--memory"));
  constexpr std::string_view kBefore = "by about ";
  REQUIRE(says(finding.message, kBefore));
  const int mebibytes =
      std::stoi(finding.message.substr(finding.message.find(kBefore) + kBefore.size()));
  CHECK(mebibytes == Approx(400).epsilon(0.1));
}

TEST_CASE("memory: temporaries are no leak, even if they grow") {
  CHECK(kinds_of(report_of({using_memory([](int tick) { return 50 + temporary_of_300(tick); })}))
            .empty());
  CHECK(kinds_of(
            report_of({using_memory([](int tick) { return tick % 3 == 1 ? 50 + 2 * tick : 50; })}))
            .empty());
}

TEST_CASE("memory: allocations name the leak, and the ranks that have it") {
  const Rank leaking = allocating(temporary_of_300, [](int tick) { return tick; });
  const Finding finding = only_finding({allocating(nothing_held, nothing_held), leaking, leaking});
  CHECK(finding.site.line == 6);
  CHECK(finding.ranks == std::vector<std::uint32_t>{1, 2});
  CHECK(says(finding.message, "leaks"));
  CHECK(says(finding.message, "No line explains 50 MiB"));
}

TEST_CASE("memory: allocations tell a temporary from data that is loaded and kept") {
  const auto loaded = [](int tick) { return 3 * std::min(tick, 100); };
  CHECK(kinds_of(report_of({allocating(nothing_held, loaded)})).empty());
  const Finding temporary = only_finding({allocating(temporary_of_300, loaded)});
  CHECK(temporary.site.line == 5);
  CHECK(says(temporary.message, "temporary"));
  const Finding near_limit = only_finding({allocating(nothing_held, loaded, 380)});
  CHECK(near_limit.site.line == 6);
  CHECK(says(near_limit.message, "holds the most"));
}

TEST_CASE("memory: late growth is a finding only if the run is cut short") {
  Rank rank =
      allocating([](int) { return 500; }, [](int tick) { return 20 * std::max(0, tick - 380); });
  CHECK(kinds_of(report_of({rank})).empty());
  rank.ends_well = false;
  const Finding finding = only_finding({rank});
  CHECK(finding.site.line == 6);
  CHECK(says(finding.message, "still growing"));
}

TEST_CASE("memory: data that was loaded well before the run was cut short is not still growing") {
  Rank rank = allocating(nothing_held, [](int tick) { return tick < 330 ? 0 : 500; });
  rank.ends_well = false;
  CHECK(kinds_of(report_of({rank})).empty());
  rank.use = using_memory([](int tick) { return 50 + 5 * std::max(0, tick - 330); }).use;
  CHECK(says(only_finding({rank}).message, "still growing"));
}

TEST_CASE("memory: an array that is filled bit by bit is no leak") {
  Rank rank = allocating(nothing_held, [](int) { return 800; });
  rank.use = using_memory([](int tick) { return 50 + 2 * tick; }).use;
  CHECK(kinds_of(report_of({rank})).empty());
  rank.allocations = allocating(nothing_held, [](int) { return 100; }).allocations;
  CHECK(says(only_finding({rank}).message, "lowest level"));
}

TEST_CASE("the view's end gives the allocations of that moment") {
  View view;
  view.from = 100 * kInterval;
  view.to = 201 * kInterval;
  const Report report = report_of({allocating(nothing_held, [](int tick) { return tick; })}, view);
  const Allocated total = report.jobs[0].ranks[0].allocations.value_or(RankAllocations()).total();
  CHECK(total.live_bytes >> 20 == 199);
  CHECK(total.allocated_bytes >> 20 == 101);
}
