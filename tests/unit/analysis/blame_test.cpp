// Who keeps whom waiting. A tick is 10 ms, and a run 4 s.
#include "catch.hpp"
#include "made_up_job.hpp"

using namespace made_up;

namespace {

const Rank kPrompt = repeating({{5, computing("solve", 10)}, {15, in_mpi("MPI_Allreduce")}});
const Rank kLate = repeating(
    {{5, computing("solve", 10)}, {14, computing("refine", 20)}, {1, in_mpi("MPI_Allreduce")}});

SiteCost cost_in(const RankSummary& rank, const std::string& function) {
  SiteCost sum;
  for (const auto& [site, cost] : costs_by_line(std::vector{&rank})) {
    if (site.function == function) sum += cost;
  }
  return sum;
}

}  // namespace

TEST_CASE("the others' time in MPI is blamed on the line where the late rank is") {
  const Report report = report_of({kPrompt, kPrompt, kLate, kPrompt});
  const std::vector<RankSummary>& ranks = report.jobs.at(0).ranks;
  // In each of 20 steps, three ranks wait for 14 ticks.
  CHECK(cost_in(ranks[2], "refine").blame == Approx(20 * 3 * 0.14));
  CHECK(cost_in(ranks[2], "refine").proven_blame == Approx(20 * 3 * 0.14));
  CHECK(cost_in(ranks[2], "solve").blame == 0);
  CHECK(ranks[0].total(&SiteCost::blame) == 0);

  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{2U});
  CHECK(report.findings[0].site.name() == "refine (x.py:20)");
  CHECK(report.findings[0].seconds == Approx(8.4));
}

TEST_CASE("two late ranks share the blame") {
  const Report report = report_of({kLate, kPrompt, kLate, kPrompt});
  CHECK(cost_in(report.jobs.at(0).ranks[0], "refine").blame == Approx(20 * 0.14));
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{0U, 2U});
}

TEST_CASE("late ranks are found when they are the majority") {
  const Report report = report_of({kPrompt, kLate, kLate, kLate});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{1U, 2U, 3U});
}

TEST_CASE("a rank that is late for want of a CPU is starved, and its blame is not proven") {
  const Doing waiting = computing("solve", 10).while_in(ThreadState::WaitingForCpu);
  const Rank starved =
      repeating({{14, waiting}, {5, computing("solve", 10)}, {1, in_mpi("MPI_Allreduce")}});
  const Report report = report_of({kPrompt, starved, kPrompt});
  CHECK(report.jobs.at(0).ranks[1].total(&SiteCost::blame) > 5);
  CHECK(report.jobs.at(0).ranks[1].total(&SiteCost::proven_blame) == 0);
  CHECK(kinds_of(report) == "starved");
}

TEST_CASE("ranks that take turns at being late are found though their totals are equal") {
  const Rank first{[](int tick) { return (tick / 20 % 2 == 0 ? kLate : kPrompt).threads(tick); }};
  const Rank second{[](int tick) { return (tick / 20 % 2 == 0 ? kPrompt : kLate).threads(tick); }};
  const Report report = report_of({first, second});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].message.starts_with("The late rank changes from step to step"));
}

TEST_CASE("few ticks show a late rank only if it runs a line of its own") {
  const auto kinds_if_late_in = [](const Doing& extra) {
    Rank prompt = repeating({{10, computing("solve", 10)}, {3, in_mpi("MPI_Waitall")}});
    Rank late = repeating({{10, computing("solve", 10)}, {3, extra}});
    prompt.ticks = late.ticks = 12 * 13;
    return kinds_of(report_of({late, prompt, prompt}));
  };
  CHECK(kinds_if_late_in(computing("checkpoint", 20)) == "straggler");
  CHECK(kinds_if_late_in(computing("solve", 10)).empty());
}

TEST_CASE("a balanced job has no straggler, however long it spends in MPI") {
  CHECK(kinds_of(report_of({kPrompt, kPrompt, kPrompt})) == "communication");
}

TEST_CASE("workers are not late for a master that waits for their messages") {
  const std::string call = GENERATE("MPI_Recv", "MPI_Waitany", "MPI_Probe", "MPI_Improbe");
  const Rank master = repeating({{4, computing("hand_out", 5)}, {16, in_mpi(call)}});
  const Rank worker = repeating({{19, computing("solve", 10)}, {1, in_mpi("MPI_Send")}});
  CHECK(kinds_of(report_of({master, worker, worker, worker, worker})).empty());
}

TEST_CASE("the ranks of one job are not blamed for the waits of another") {
  Rank elsewhere = kLate;
  elsewhere.job = "8";
  const Report report = report_of({kPrompt, kPrompt, elsewhere, elsewhere});
  CHECK(report.jobs.at(1).ranks[0].total(&SiteCost::blame) == 0);
  CHECK(kinds_of(report) == "communication");
}

TEST_CASE("blame keeps to the view's time") {
  const Report report = report_of({kPrompt, kLate}, {.from = Micros(2'005'000)});
  CHECK(report.jobs.at(0).ranks[1].total(&SiteCost::blame) == Approx(10 * 0.14));
}

TEST_CASE("each recording is read once, after a look at the first for its application") {
  Recordings job({kPrompt, kLate});
  build_report(job);
  CHECK(job.readings == std::vector{2, 1});
}
