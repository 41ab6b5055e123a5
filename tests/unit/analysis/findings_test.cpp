// Each kind of finding, with a healthy twin. A tick is 10 ms, and a run 4 s.
#include "catch.hpp"
#include "findings/finders.hpp"
#include "made_up_job.hpp"

using namespace made_up;

namespace {

const Doing kSolving = computing("solve", 10);
const Doing kWantingCpu = kSolving.while_in(ThreadState::WaitingForCpu);

Rank with_threads(const std::vector<Doing>& threads) {
  return {[threads](int) { return threads; }};
}

Rank on_cores(Rank rank, std::vector<std::uint32_t> cores, std::string job = "7") {
  rank.limits = {.cores = std::move(cores), .available_cores = 8};
  rank.job = std::move(job);
  return rank;
}

Rank killed(Rank rank) {
  rank.ends_well = false;
  return rank;
}

}  // namespace

TEST_CASE("stuck: ranks that wait in different calls until they are killed") {
  const Rank barrier = with_threads({in_mpi("MPI_Barrier", 30)});
  const Rank receiver = with_threads({in_mpi("MPI_Recv", 40)});
  const Report report = report_of({killed(barrier), killed(receiver), killed(barrier)});
  REQUIRE(kinds_of(report) == "stuck");
  CHECK(report.findings[0].site.line == 40);
  CHECK(find_stuck(report_of({barrier, receiver, barrier}).jobs.at(0)).empty());
  CHECK(kinds_of(report_of({killed(with_threads({kSolving}))})).empty());
}

TEST_CASE("stuck: the signal that ends a job does not hide the wait before it") {
  const Rank rank{
      [](int tick) { return std::vector{tick < 390 ? in_mpi("MPI_Barrier") : kSolving}; }};
  CHECK(kinds_of(report_of({killed(rank), killed(rank)})) == "stuck");
}

TEST_CASE("a rank that sleeps through a deadlock is no straggler") {
  const Rank barrier = with_threads({in_mpi("MPI_Barrier")});
  const Rank sleeper =
      with_threads({asleep(kSolving.in({FrameKind::Builtin, "<built-in method time.sleep>"}))});
  CHECK(kinds_of(report_of({barrier, barrier, sleeper})) == "straggler");
  const Report report = report_of({killed(barrier), killed(barrier), killed(sleeper)});
  CHECK(kinds_of(report) == "stuck");
}

TEST_CASE("shared-cores: two jobs on one core, which is the cause of their starving") {
  const Rank halved = repeating({{1, kSolving}, {1, kWantingCpu}});
  const Report report = report_of({on_cores(halved, {0}), on_cores(halved, {0}, "8")});
  REQUIRE(kinds_of(report) == "shared-cores");
  CHECK(report.findings[0].jobs == std::vector<std::size_t>{0, 1});
  CHECK(report.findings[0].saving == Approx(2));

  const Report apart = report_of({on_cores(halved, {0}), on_cores(halved, {1}, "8")});
  REQUIRE(kinds_of(apart) == "starved starved");
  CHECK(apart.findings[0].remedy.starts_with("Other threads or processes"));
}

TEST_CASE("too-many-threads: four runnable threads on one core, but not on four") {
  const Rank crowded{[](int tick) {
    std::vector threads(4, kWantingCpu);
    threads[tick % 4] = kSolving;
    return threads;
  }};
  CHECK(kinds_of(report_of({on_cores(crowded, {0})})) == "too-many-threads");
  CHECK(kinds_of(report_of({on_cores(with_threads(std::vector(4, kSolving)), {0, 1, 2, 3})}))
            .empty());
}

TEST_CASE(
    "spin: a pool's worker that runs in the pool's own loop, but not one that works or sleeps") {
  const Doing in_pool{{{FrameKind::Native, "gomp_barrier_wait", "", "libgomp.so.1"}}};
  const Report report = report_of({with_threads({kSolving, in_pool})});
  REQUIRE(kinds_of(report) == "spin");
  CHECK(report.findings[0].seconds == Approx(4));
  const Doing working = in_pool.in({FrameKind::Native, "kernel", "", "libsolver.so"});
  CHECK(kinds_of(report_of({with_threads({kSolving, working})})).empty());
  CHECK(kinds_of(report_of({with_threads({kSolving, in_pool.while_in(ThreadState::Sleeping)})}))
            .empty());
}

TEST_CASE("gil: the finding names the holder's line") {
  const Doing parsing = asleep(computing("parse", 20));
  const Report report =
      report_of({with_threads({parsing.in(marker("[waiting for the GIL]")), kSolving})});
  REQUIRE(kinds_of(report) == "gil");
  CHECK(report.findings[0].site.function == "solve");
  CHECK(kinds_of(report_of({with_threads({parsing, kSolving})})).empty());
}

TEST_CASE("io: a line that writes, but not one that only runs a file library on memory") {
  Rank rank =
      repeating({{1, kSolving},
                 {1, computing("save", 20).in({FrameKind::Native, "H5Dwrite", "", "libhdf5.so"})}});
  CHECK(kinds_of(report_of({rank})).empty());
  rank.use = [](int, Usage& usage) { usage[Counter::BytesWritten] += 1 << 20; };
  const Report report = report_of({rank});
  REQUIRE(kinds_of(report) == "io");
  CHECK(report.findings[0].site.function == "save");
  CHECK(report.findings[0].seconds == Approx(2));
}

TEST_CASE("gpu-idle and gpu-underused go by the card's utilisation and its SMs' activity") {
  const auto with_card = [](double utilisation, double sm_active) {
    Rank rank = with_threads({kSolving});
    rank.gpu = GpuReading{{"GPU-1", "H100"}};
    rank.gpu->values[GpuMetric::OwnMemory] = 1e9;
    rank.gpu->values[GpuMetric::Utilization] = utilisation;
    rank.gpu->values[GpuMetric::SmActive] = sm_active;
    return kinds_of(report_of({rank}));
  };
  CHECK(with_card(10, 8) == "gpu-idle");
  CHECK(with_card(99, 5) == "gpu-underused");
  CHECK(with_card(99, 85).empty());
}

TEST_CASE("a run of a few samples has no finding") {
  Rank brief = with_threads({kWantingCpu});
  CHECK(kinds_of(report_of({brief})) == "starved");
  brief.ticks = 20;
  CHECK(kinds_of(report_of({brief})).empty());
}
