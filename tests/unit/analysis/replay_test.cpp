// What a change would gain, among ranks and among threads. A tick is 10 ms, and a run 4 s.
#include "catch.hpp"
#include "made_up_job.hpp"

using namespace made_up;

namespace {

using Steps = std::vector<std::pair<int, Doing>>;

Doing napping(const std::string& function, std::uint32_t line) {
  return asleep(computing(function, line).in({FrameKind::Builtin, "<built-in method time.sleep>"}));
}
Doing waiting_in(const std::string& function, const std::string& file) {
  return asleep(computing("drive", 90).in(standard_frame(function, file)));
}
Doing in_pool(Doing task) {
  task.frames.front() = standard_frame("_worker", "concurrent/futures/thread.py");
  return task;
}
Doing idle_worker() {
  return asleep(Doing{{standard_frame("_worker", "concurrent/futures/thread.py"),
                       standard_frame("get", "queue.py")}});
}

// A program on two cores. Each thread repeats its steps, and the first is the main thread.
std::vector<Rank> program(const std::vector<Steps>& threads) {
  std::vector<Rank> each;
  std::ranges::transform(threads, std::back_inserter(each), repeating);
  Rank rank{[each](int tick) {
    std::vector<Doing> all;
    std::ranges::transform(each, std::back_inserter(all),
                           [&](const Rank& one) { return one.threads(tick).front(); });
    return all;
  }};
  rank.limits.cores = {0, 1};
  return {rank};
}

// Each rank works in these steps of 20 ticks, and then reduces.
std::vector<Rank> reducing_job(const std::vector<Steps>& work) {
  std::vector<Rank> ranks;
  for (Steps steps : work) {
    int rest = 20;
    for (const auto& [ticks, doing] : steps) rest -= ticks;
    steps.emplace_back(rest, in_mpi("MPI_Allreduce"));
    ranks.push_back(repeating(steps));
  }
  return ranks;
}

const Function& function_named(const Report& report, const std::string& name) {
  return *std::ranges::find(report.graph.functions(), name,
                            [](const Function& one) { return one.key.name; });
}

const Steps kJoining{{1, waiting_in("join", "threading.py")}};

}  // namespace

TEST_CASE("a gain ends where the next rank becomes the slowest, and the finding says so") {
  const Doing common = computing("common", 5);
  const std::vector ranks = reducing_job({{{4, common}},
                                          {{4, common}, {13, computing("second", 7)}},
                                          {{4, common}, {15, computing("first", 6)}}});
  CHECK(predicted(ranks, "first", 0.5) == Approx(3.6).margin(0.02));
  CHECK(predicted(ranks, "x.py:6", 0) == Approx(3.6).margin(0.02));
  CHECK(predicted(ranks, "second", 0) == Approx(4));
  CHECK(predicted(ranks, "second", 2) == Approx(6.2).margin(0.02));
  CHECK(predicted(ranks, "common", 0.5) == Approx(3.6));

  const Report report = report_of(ranks);
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].saving == Approx(0.4).margin(0.02));
  CHECK(
      report.findings[0].message.ends_with("since second (x.py:7) on rank 1 is then the slowest."));
  CHECK(function_named(report, "first").cost.critical == Approx(3));
  CHECK(function_named(report, "second").cost.critical == 0);
}

TEST_CASE("ranks that meet at each step cannot make up in one step for another") {
  const Doing step = computing("step", 5), waiting = in_mpi("MPI_Allreduce");
  const std::vector ranks{repeating({{20, computing("late", 6)}}),
                          repeating({{15, step}, {5, waiting}, {5, step}, {15, waiting}}),
                          repeating({{5, step}, {15, waiting}, {15, step}, {5, waiting}})};
  const auto range = what_if(ranks, "late", 0).range.value_or(Prediction::Range());
  CHECK(range.likely == Approx(3).margin(0.25));
  CHECK(range.low < 2);
}

TEST_CASE("without transfer time, the replay splits the communication efficiency") {
  const Doing step = computing("step", 5), waiting = in_mpi("MPI_Allreduce");
  const Report report = report_of({repeating({{8, step}, {2, waiting}, {4, step}, {6, waiting}}),
                                   repeating({{4, step}, {6, waiting}, {8, step}, {2, waiting}})});
  const Efficiency efficiency = report.jobs.at(0).efficiency().value_or(Efficiency());
  CHECK(efficiency.transfer.value_or(0) == Approx(0.8));
  CHECK(efficiency.serialisation.value_or(0) == Approx(0.75));
}

TEST_CASE("a pool shares its work out anew, but not a long task") {
  const Steps short_tasks{{150, in_pool(napping("thumbnail", 8))}, {250, idle_worker()}};
  const std::vector pool =
      program({{{1, waiting_in("as_completed", "concurrent/futures/_base.py")}},
               {{1, in_pool(napping("poster", 7))}},
               short_tasks,
               short_tasks});
  CHECK(predicted(pool, "poster", 0.5) == Approx(2));
  CHECK(predicted(pool, "poster", 0) == Approx(1).margin(0.05));
  CHECK(predicted(pool, "thumbnail", 0) == Approx(4));
  CHECK(predicted(pool, "drive", 0.5) == Approx(2));
  const Report report = report_of(pool);
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].site.function == "poster");
}

TEST_CASE("idle workers are no loss while the others have all the cores") {
  const Steps busy{{1, in_pool(computing("task", 7))}};
  CHECK(kinds_of(report_of(program({kJoining, busy, busy, {{1, idle_worker()}}}))).empty());
}

TEST_CASE("the slowest stage of a pipeline is named, and the next one limits the gain") {
  const Doing taking = waiting_in("get", "queue.py");
  const std::vector stages = program({{{2, napping("store", 9)}, {8, taking}},
                                      {{6, napping("read", 5)}, {4, waiting_in("put", "queue.py")}},
                                      {{7, napping("decode", 6)}, {3, napping("hand_on", 7)}}});
  const Report report = report_of(stages);
  REQUIRE(report.findings.at(0).kind == "slow-input");
  CHECK(report.findings[0].site.function == "decode");
  CHECK(predicted(stages, "decode", 0) == Approx(2.4).margin(0.1));
  CHECK(predicted(stages, "read", 0) == Approx(4));
}

TEST_CASE("what runs under a lock is named, and not what runs beside it") {
  const Doing locking = waiting_in("__enter__", "multiprocessing/synchronize.py"),
              held = napping("refresh", 5), free = napping("answer", 6);
  const std::vector threads = program({kJoining,
                                       {{5, held}, {4, free}, {6, locking}},
                                       {{5, locking}, {5, held}, {4, free}, {1, locking}},
                                       {{4, free}, {6, locking}, {5, held}}});
  const Report report = report_of(threads);
  REQUIRE(kinds_of(report) == "serial");
  CHECK(report.findings[0].site.function == "refresh");
  CHECK(predicted(threads, "answer", 0) == Approx(4).margin(0.05));
  CHECK(predicted(threads, "refresh", 0.5) == Approx(2).margin(0.05));
}

TEST_CASE("a busy thread that nothing waits for is off the critical path") {
  const std::vector threads = program({{{1, computing("solve", 5)}}, {{1, computing("scrub", 6)}}});
  CHECK(predicted(threads, "scrub", 0) == Approx(4));
  CHECK(predicted(threads, "solve", 0.5) == Approx(2));
  Recordings recordings(threads);
  const std::vector lines = build_report(recordings, {.with_critical_lines = true}).critical_lines;
  REQUIRE(lines.size() == 2);
  CHECK(lines[0].gain_if_halved == Approx(2));
  CHECK(lines[1].site.function == "scrub");
  CHECK_FALSE(lines[1].is_on_path);
}

TEST_CASE("a heartbeat that is joined at the end is off the critical path") {
  const std::vector threads =
      program({{{380, computing("solve", 5)}, {20, waiting_in("join", "threading.py")}},
               {{1, napping("beat", 6)}}});
  CHECK(predicted(threads, "solve", 0.5) == Approx(2.1));
}

TEST_CASE("a main thread that sleeps until its pool has finished is waiting for that") {
  const Steps worker{{370, in_pool(computing("task", 7))}, {30, idle_worker()}};
  const std::vector pool =
      program({{{380, napping("poll", 5)}, {20, computing("finish", 6)}}, worker, worker});
  CHECK(predicted(pool, "task", 0.5) == Approx(2.15).margin(0.02));
}

TEST_CASE("threads that take from one queue are a pool, and a long last task holds it up") {
  const Doing task = napping("task", 7);
  const Report report = report_of(program({{{1, waiting_in("join", "queue.py")}},
                                           {{100, task}, {300, napping("long_task", 8)}},
                                           {{100, task}, {300, waiting_in("get", "queue.py")}}}));
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].site.function == "long_task");
}

TEST_CASE("a worker that waits for workers of its own is not idle") {
  const Steps outer{{1, in_pool(waiting_in("as_completed", "concurrent/futures/_base.py"))}};
  const Steps inner{{1, in_pool(napping("fetch", 7))}};
  CHECK(kinds_of(report_of(program({kJoining, outer, outer, inner, inner}))).empty());
}

TEST_CASE("a slow last stage is named when the main thread waits for room") {
  const Report report =
      report_of(program({{{3, computing("make", 5)}, {7, waiting_in("put", "queue.py")}},
                         {{1, napping("write", 6)}}}));
  REQUIRE(kinds_of(report) == "slow-input");
  CHECK(report.findings[0].site.function == "write");
}

TEST_CASE("a timed wait for an event, and a wait for a child that sleeps, are not unexplained") {
  const Doing waiting =
      GENERATE(waiting_in("wait", "threading.py"), waiting_in("run", "subprocess.py"));
  CHECK(kinds_of(report_of(program({{{1, waiting}}}))).empty());
}

TEST_CASE("a call that blocks an event loop is I/O, and its gain may be none") {
  Doing blocking = napping("query", 5);
  blocking.frames.insert(blocking.frames.begin() + 1, standard_frame("_run", "asyncio/events.py"));
  const std::vector loop = program({{{1, blocking}}});
  CHECK(kinds_of(report_of(loop)) == "io");
  CHECK(what_if(loop, "query", 0).range.value_or(Prediction::Range()).high >= 4);
  CHECK(kinds_of(report_of(program({{{1, waiting_in("_run_once", "asyncio/base_events.py")}}})))
            .empty());
}

TEST_CASE("no prediction is made for a job that is stuck, or for a name that no sample has") {
  Rank hanging = repeating({{1, in_mpi("MPI_Barrier")}});
  hanging.ends_well = false;
  const Prediction stuck = what_if({hanging, hanging}, "exchange", 0);
  CHECK_FALSE(stuck.range);
  CHECK(stuck.note.starts_with("The job is stuck"));
  CHECK(what_if({hanging}, "change", 0).unseen_names == std::vector<std::string>{"change"});
}
