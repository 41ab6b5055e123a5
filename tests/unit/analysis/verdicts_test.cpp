// The findings about messages, input and start-up, and what is said without a finding. A tick is
// 10 ms, and a run 4 s.
#include "catch.hpp"
#include "made_up_job.hpp"

using namespace made_up;

namespace {

Rank always(const Doing& doing) { return repeating({{1, doing}}); }

Doing reducing(std::uint64_t bytes) {
  return calling(
      {.function = "MPI_Allreduce", .is_collective = true, .members = "all", .bytes = bytes});
}

const Doing kWorking = computing("solve", 10);
const Frame kTimeSleep{FrameKind::Builtin, "<built-in method time.sleep>"};
const Doing kTaking = asleep(computing("train", 20).in(standard_frame("get", "queue.py")));

// The main thread takes `waits` ticks for each item, and works on it for `works`.
Rank consumer(int waits, int works, const std::vector<Doing>& feeders) {
  Rank rank{[=](int tick) {
    std::vector threads{tick % (waits + works) < waits ? kTaking : computing("train", 21)};
    threads.insert(threads.end(), feeders.begin(), feeders.end());
    return threads;
  }};
  rank.limits.cores = {0, 1, 2, 3};
  return rank;
}

}  // namespace

TEST_CASE("communication: ranks that are in a call together, with the size of its messages") {
  for (const auto& [bytes, words] : {std::pair{8U, "many small"}, {1U << 26, "large"}}) {
    const Rank rank = repeating({{1, kWorking}, {4, reducing(bytes)}});
    const Report report = report_of({rank, rank});
    REQUIRE(kinds_of(report) == "communication");
    CHECK(report.findings[0].message.find(words) != std::string::npos);
    CHECK(report.findings[0].site.line == 50);
    CHECK(report.findings[0].saving == Approx(3.2));
  }
  const Rank healthy = repeating({{9, kWorking}, {1, reducing(8)}});
  CHECK(kinds_of(report_of({healthy, healthy})).empty());
}

TEST_CASE("pickling: mpi4py's lower-case methods outside MPI, but not the upper-case ones") {
  const auto in_method = [](const std::string& method) {
    return always(computing("share", 30).in(native_frame(method, "MPI.cpython-312.so")));
  };
  const Report report = report_of({in_method("Comm.bcast"), in_method("Comm.bcast")});
  REQUIRE(kinds_of(report) == "pickling");
  CHECK(report.findings[0].site.line == 30);
  CHECK(kinds_of(report_of({in_method("Comm.Bcast"), in_method("Comm.Bcast")})).empty());
}

TEST_CASE("serial: ranks work one after the other") {
  const auto [call, kinds] = GENERATE(table<std::string, std::string>(
      {{"MPI_Recv", "serial"}, {"MPI_Barrier", "serial"}, {"MPI_Gather", "straggler"}}));
  const Doing waiting = in_mpi(call);
  std::vector<Rank> ranks;
  ranks.reserve(4);
  for (int rank = 0; rank < 4; ++rank) {
    ranks.push_back(repeating(
        {{10 * rank, waiting}, {10, computing("sweep", 12)}, {10 * (3 - rank), waiting}}));
  }
  const Report report = report_of(ranks);
  REQUIRE(kinds_of(report) == kinds);
  CHECK(report.findings[0].site.function == "sweep");
  if (kinds != "straggler") CHECK(report.findings[0].saving == Approx(4));
}

TEST_CASE("a loop that polls and sleeps is a wait for the late rank") {
  Doing polling = asleep(computing("wait_politely", 40).in(kTimeSleep));
  CHECK(kinds_of(report_of({always(polling), always(kWorking)})).empty());
  polling.mpi.polls_with = "Test";
  const Report report = report_of({always(polling), always(kWorking)});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector<std::uint32_t>{1});
  CHECK(report.findings[0].message.find("`record --mpi`") != std::string::npos);
}

TEST_CASE("a wait in gloo or NCCL is a wait for the late rank") {
  const Doing in_torch =
      computing("step", 40)
          .in(library_frame("all_reduce", "torch/distributed/distributed_c10d.py"));
  for (const char* name : {"c10d::Work::wait", "cudaStreamSynchronize", "ncclAllReduce"}) {
    const Doing waiting = asleep(in_torch.in(native_frame(name, "libtorch.so")));
    const Report report = report_of({repeating({{10, kWorking}, {30, waiting}}),
                                     repeating({{10, kWorking}, {30, computing("augment", 7)}})});
    INFO(name);
    REQUIRE(kinds_of(report) == "straggler");
    CHECK(report.findings[0].site.function == "augment");
    CHECK(report.findings[0].message.find("--mpi") == std::string::npos);
  }
}

TEST_CASE("slow-input: a loop waits for its feeder, but a parent may wait for busy workers") {
  const Doing decoding = computing("decode", 3);
  const Report report = report_of({consumer(8, 2, {decoding})});
  REQUIRE(kinds_of(report) == "slow-input");
  CHECK(report.findings[0].site.function == "decode");
  CHECK(report.findings[0].saving == Approx(3.2));
  CHECK(kinds_of(report_of({consumer(1, 9, {decoding})})).empty());
  CHECK(kinds_of(report_of({consumer(8, 2, std::vector(4, decoding))})).empty());
}

TEST_CASE("imports: the packages are named, and what the user's own module does is work") {
  const Doing importing =
      computing("<module>", 2)
          .in({FrameKind::Python, "_find_and_load", "<frozen importlib._bootstrap>"});
  const Doing torch = importing.in(library_frame("<module>", "torch/__init__.py"))
                          .in(library_frame("<module>", "numpy/__init__.py"));
  const Report report = report_of({repeating({{300, torch}, {100, kWorking}})});
  REQUIRE(kinds_of(report) == "imports");
  CHECK(report.findings[0].message.ends_with("import torch 3.00 s."));
  CHECK(kinds_of(report_of({repeating({{50, torch}, {350, kWorking}})})).empty());
  CHECK(kinds_of(report_of({always(importing.in(user_frame("<module>", 9)))})).empty());
}

TEST_CASE("unexplained: a wait without a cause is never called the program's own work") {
  const Doing locked = asleep(computing("lock", 8).in(native_frame("sem_wait", "libc.so.6")));
  const Report report = report_of({repeating({{1, kWorking}, {3, locked}})});
  REQUIRE(kinds_of(report) == "unexplained");
  CHECK(report.findings[0].site.line == 8);
  CHECK(report_of({always(kWorking)}).summary == "None. The time goes to the program's own work.");
  CHECK(report_of({repeating({{4, kWorking}, {1, locked}})}).summary ==
        "None. 80% of the time is the program's own work. It also spends 20% asleep.");
}

TEST_CASE("a library's busy threads are the work of the line that waits for them") {
  const Doing waiting = asleep(computing("query", 4).in(library_frame("collect", "polars/f.py")));
  const Doing worker{{native_frame("sort", "polars.so")}};
  const Report report = report_of({Rank{[&](int) { return std::vector{waiting, worker}; }}});
  CHECK(kinds_of(report).empty());
  CHECK(report.jobs.at(0).time()[Activity::Native] == Approx(4));
  CHECK(line_rows(report.tree, {}).at(0).site.name_with_callee() ==
        "query (x.py:4) > collect [polars]");
}

TEST_CASE("an installed application's functions are named, but not a common library's") {
  const auto late_function = [](const std::string& package, const View& view = {}) {
    const Doing main =
        Doing{{user_frame("<module>", 1)}}.in(library_frame("run", package + "/a.py"));
    const Report report =
        report_of({always(main.in({FrameKind::Mpi, "MPI_Barrier", "", "libmpi.so"})),
                   always(main.in(library_frame("refine", package + "/b.py")))},
                  view);
    return report.findings.at(0).site.function;
  };
  CHECK(late_function("mysolver") == "refine");
  CHECK(late_function("scipy") == "<module>");
  CHECK(late_function("scipy", {.own = {"scipy"}}) == "refine");
}

TEST_CASE("a package that calls the user's function on other ranks is not the user's code") {
  const auto in_package = [](std::uint32_t line, const std::string& package) {
    return Doing{{user_frame("<module>", line)}}.in(library_frame("run", package + "/a.py"));
  };
  CHECK(report_of({always(in_package(9, "sampler")),
                   always(in_package(5, "pool").in(user_frame("logp", 3)))})
            .own.empty());
}

TEST_CASE("choosing ranks narrows the tables, and not the findings") {
  const Report report =
      report_of({always(in_mpi("MPI_Barrier")), always(kWorking)}, {.ranks = {{0, 0}}});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector<std::uint32_t>{1});
  CHECK(report.jobs.at(0).ranks.size() == 1);
}

TEST_CASE("findings are in the order of the time that they could save") {
  const Doing writing = computing("save", 33).in(native_frame("write", "libc.so.6"));
  const auto kinds_with = [&](int io_ticks, int mpi_ticks) {
    const Rank rank = repeating({{io_ticks, asleep(writing)}, {mpi_ticks, reducing(8)}});
    return kinds_of(report_of({rank, rank}));
  };
  CHECK(kinds_with(6, 4) == "io communication");
  CHECK(kinds_with(4, 6) == "communication io");
}

TEST_CASE("written bytes go to the line that writes, and not to one that opens or reads") {
  const auto in_h5py = [](std::uint32_t line, const std::string& method) {
    return computing("save", line).in(library_frame(method, "h5py/_hl/files.py"));
  };
  Rank rank = repeating({{3, in_h5py(8, "Dataset.__setitem__")},
                         {12, in_h5py(6, "File.__init__")},
                         {5, in_h5py(9, "Dataset.__getitem__")}});
  rank.use = [](int, Usage& usage) { usage[Counter::BytesWritten] += 1000; };
  const Report report = report_of({rank});
  for (const auto& [site, cost] : costs_by_line(all_of(report.jobs.at(0))))
    CHECK(cost.bytes_written == Approx(site.line == 8 ? 400'000 : 0));
}

TEST_CASE("a sample without native frames does not end the wait of a rank that is stuck") {
  Doing probing = in_mpi("MPI_Mprobe"), unread = asleep(computing("exchange", 50));
  probing.mpi = unread.mpi = {.method = "Comm.recv", .has_unknown_peers = true};
  Rank rank = repeating({{60, probing}, {1, unread}});
  rank.ends_well = false;
  const Report report = report_of({rank, rank});
  CHECK(kinds_of(report) == "stuck");
  CHECK(call_rows(report.jobs, Activity::Mpi).at(0).mpi.longest == Approx(4));
}

TEST_CASE("a little more time makes a straggler only in a line of its own, unlike a slower core") {
  const auto kinds_with = [](const Doing& extra) {
    Rank waiter = repeating({{6, kWorking}, {2, in_mpi("MPI_Barrier")}});
    Rank late = repeating({{6, kWorking}, {2, extra}});
    waiter.ticks = late.ticks = 400;
    return kinds_of(report_of({waiter, late}));
  };
  CHECK(kinds_with(computing("checkpoint", 70)) == "straggler");
  CHECK(kinds_with(kWorking).empty());
}

TEST_CASE("a thread that sleeps is work only for a main thread that waits for it") {
  const Doing sleeping = asleep(computing("heartbeat", 4).in(kTimeSleep));
  const auto kinds_with = [&](const Frame& wait) {
    const Doing main = asleep(computing("main", 9).in(wait));
    return kinds_of(report_of({Rank{[&](int) { return std::vector{main, sleeping}; }}}));
  };
  CHECK(kinds_with(standard_frame("Thread.join", "threading.py")).empty());
  CHECK(kinds_with(native_frame("sem_wait", "libc.so.6")) == "unexplained");
}

TEST_CASE("a read that sleeps waits for the other end, and needs no other file format") {
  const Report report =
      report_of({always(asleep(computing("follow", 9).in(native_frame("read", "libc.so.6"))))});
  REQUIRE(kinds_of(report) == "io");
  CHECK(report.findings[0].remedy.starts_with("Make the other end faster"));
}

TEST_CASE("a rank in MPI_Finalize is not at work in the samples that lack native frames") {
  const Doing finalizing{{{FrameKind::Mpi, "MPI_Finalize", "", "libmpi.so"}}};
  const Doing gap{{native_frame("[native stack cut]", "")}};
  const Report report = report_of({repeating({{1, finalizing}, {1, gap}}), always(kWorking)});
  CHECK(report.jobs.at(0).ranks[0].time[Activity::Mpi] == Approx(4));
}

TEST_CASE("a rank with little of the common work is no master") {
  const Rank light = repeating({{2, kWorking}, {18, in_mpi("MPI_Recv")}});
  const Rank heavy = repeating({{19, kWorking}, {1, in_mpi("MPI_Recv")}});
  CHECK(kinds_of(report_of({light, heavy, heavy})) == "straggler");
}

TEST_CASE("ranks that are late in turn are both named, though one of them is slower") {
  const Doing waiting = in_mpi("MPI_Gather");
  const Report report = report_of(
      {repeating({{32, kWorking}, {18, waiting}}), repeating({{32, waiting}, {18, kWorking}})});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector<std::uint32_t>{0, 1});
}
