// Who keeps whom waiting. A tick is 10 ms, and a run 4 s.
#include <random>

#include "catch.hpp"
#include "made_up_job.hpp"

using namespace made_up;

namespace {

const Rank kPrompt = repeating({{5, computing("solve", 10)}, {15, in_mpi("MPI_Allreduce")}});
const Rank kLate = repeating(
    {{5, computing("solve", 10)}, {14, computing("refine", 20)}, {1, in_mpi("MPI_Allreduce")}});

}  // namespace

TEST_CASE("the others' time in MPI is blamed on the line where the late rank is") {
  const Report report = report_of({kPrompt, kPrompt, kLate, kPrompt});
  // In each of 20 steps, three ranks wait for 14 ticks.
  CHECK(waits_for(report, "refine") == Approx(20 * 3 * 0.14));
  CHECK(waits_for(report, "solve") == 0);

  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{2U});
  CHECK(report.findings[0].site.name() == "refine (x.py:20)");
  CHECK(report.findings[0].seconds == Approx(8.4));
}

TEST_CASE("two ranks that are equally late are both named") {
  const Report report = report_of({kLate, kPrompt, kLate, kPrompt});
  CHECK(waits_for(report, "refine") == Approx(20 * 2 * 0.14));
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{0U, 2U});
}

TEST_CASE("late ranks are found when they are the majority") {
  const Report report = report_of({kPrompt, kLate, kLate, kLate});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{1U, 2U, 3U});
}

TEST_CASE("a rank that is late for want of a CPU is starved, and no straggler") {
  const Doing waiting = computing("solve", 10).while_in(ThreadState::WaitingForCpu);
  const Rank starved =
      repeating({{14, waiting}, {5, computing("solve", 10)}, {1, in_mpi("MPI_Allreduce")}});
  const Report report = report_of({kPrompt, starved, kPrompt});
  CHECK(waits_for(report, "solve") > 5);
  CHECK(kinds_of(report) == "starved");
}

TEST_CASE("start-up is the cause of a wait only as far as it has ended late") {
  const Doing importing =
      computing("<module>", 2)
          .in({FrameKind::Python, "_find_and_load", "<frozen importlib._bootstrap>"});
  const auto blamed_on_refine = [&](int startup_ticks) {
    const Rank prompt = repeating({{100, importing}, {300, in_mpi("MPI_Barrier")}});
    const Rank late = repeating({{startup_ticks, importing.while_in(ThreadState::WaitingForCpu)},
                                 {399 - startup_ticks, computing("refine", 20)},
                                 {1, in_mpi("MPI_Barrier")}});
    return waits_for(report_of({prompt, late}), "refine");
  };
  CHECK(blamed_on_refine(100) == Approx(2.99));
  CHECK(blamed_on_refine(150) == Approx(2.49));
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
  CHECK(waits_for(report, "refine") == 0);
  CHECK(kinds_of(report) == "communication");
}

TEST_CASE("blame keeps to the view's time") {
  const Report report = report_of({kPrompt, kLate}, {.from = Micros(2'005'000)});
  CHECK(waits_for(report, "refine") == Approx(10 * 0.14));
}

TEST_CASE("each recording is read once, after a look at the first for its application") {
  Recordings job({kPrompt, kLate});
  build_report(job);
  CHECK(job.readings == std::vector{2, 1});
}

TEST_CASE("a cause is paired with its own wait, also when one rank has two") {
  const Report report =
      report_of({repeating({{100, computing("mesh", 5)},
                            {1, in_mpi("MPI_Exscan", 51)},
                            {298, computing("save", 6)},
                            {1, in_mpi("MPI_Barrier", 52)}}),
                 repeating({{101, in_mpi("MPI_Exscan", 51)}, {299, in_mpi("MPI_Barrier", 52)}})});
  REQUIRE(kinds_of(report) == "straggler straggler");
  CHECK(report.findings[0].site.function == "save");
  CHECK(report.findings[0].message.find("MPI_Barrier") != std::string::npos);
  CHECK(report.findings[1].message.find("MPI_Exscan") != std::string::npos);
  CHECK(report.findings[1].saving == Approx(1));
}

TEST_CASE("a wait for a rank that writes is booked to that I/O, and is no straggler") {
  const Doing writing =
      computing("save", 33).in(native_frame("write", "libc.so.6")).while_in(ThreadState::DiskWait);
  const Report report = report_of(
      {kPrompt,
       repeating({{5, computing("solve", 10)}, {14, writing}, {1, in_mpi("MPI_Allreduce")}})});
  REQUIRE(kinds_of(report) == "io");
  CHECK(report.findings[0].ranks == std::vector{1U});
  CHECK(report.findings[0].seconds == Approx(2 * 20 * 0.14));
}

TEST_CASE(
    "the rows of each rank add up to its wall time, and a replay without a change to the run's") {
  std::mt19937 random(GENERATE(range(0, 30)));
  const std::vector<Doing> doings{
      computing("solve", 10),
      computing("refine", 20),
      in_mpi("MPI_Allreduce"),
      in_mpi("MPI_Recv", 51),
      computing("solve", 10).while_in(ThreadState::WaitingForCpu),
      asleep(computing("take", 30).in(standard_frame("get", "queue.py"))),
      asleep(computing("end", 31).in(standard_frame("join", "threading.py"))),
      asleep(
          computing("lock", 32).in(standard_frame("__enter__", "multiprocessing/synchronize.py"))),
      asleep(computing("solve", 10).in(marker("[waiting for the GIL]")))};
  std::vector<Rank> ranks(1 + random() % 3);
  for (Rank& rank : ranks) {
    std::vector<std::vector<Doing>> ticks(100, std::vector(1 + random() % 4, doings[0]));
    for (std::size_t tick = 1; tick < ticks.size(); ++tick) {
      ticks[tick] = ticks[tick - 1];
      ticks[tick][random() % ticks[tick].size()] = doings[random() % doings.size()];
    }
    rank = {[ticks](int tick) { return ticks[tick]; }, 100};
    rank.limits.cores = {0, 1};
  }
  const Report report = report_of(ranks);
  std::vector<double> seconds(ranks.size());
  for (const LedgerRow& row : report.jobs.at(0).ledger.rows) seconds[row.rank] += row.seconds;
  for (const double sum : seconds) CHECK(sum == Approx(1));
  CHECK(predicted(ranks, "solve", 1) == Approx(1));
  CHECK(predicted(ranks, "solve", 0) <= predicted(ranks, "solve", 0.5) + 1e-6);
  CHECK(predicted(ranks, "<module>", 0.5) == Approx(0.5));
}

TEST_CASE("time without a core is no work in the table of functions") {
  const Doing importing =
      computing("<module>", 2)
          .in({FrameKind::Python, "_find_and_load", "<frozen importlib._bootstrap>"});
  const Report report =
      report_of({repeating({{1, importing}, {3, importing.while_in(ThreadState::WaitingForCpu)}})});
  CHECK(function_rows(report.graph).at(0)->cost.waiting == Approx(3));
}
