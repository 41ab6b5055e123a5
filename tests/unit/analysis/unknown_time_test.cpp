// Samples whose innermost native frames could not be read. A tick is 10 ms, and a run 4 s.
#include "catch.hpp"
#include "made_up_job.hpp"
#include "pysample/analysis/comparison.hpp"

using namespace made_up;

namespace {

const Frame kGapFrame{FrameKind::Native, "[native stack cut]"};
const Doing kKnownWork = computing("solve", 10);

Doing unread_in(const std::string& callee, const std::string& library, std::uint32_t line) {
  return computing("step", line)
      .in({FrameKind::Native, callee, "", library})
      .in(kGapFrame)
      .while_in(ThreadState::Running);
}
Doing unread_norm() { return unread_in("Vec.norm", "PETSc.so", 20); }
Doing unread_method(const std::string& method) { return unread_in(method, "MPI.cpython.so", 30); }

Rank only(const Doing& doing) { return repeating({{1, doing}}); }
Split split_of(const Doing& doing) { return report_of({only(doing)}).jobs.at(0).time(); }
Efficiency efficiency_in(const Report& report) {
  return report.jobs.at(0).efficiency().value_or(Efficiency());
}
std::string notes_of(const Report& report) {
  std::string text;
  for (const std::string& note : blind_spots(report.jobs.at(0))) text += note;
  return text;
}
bool mentions(const std::string& text, std::string_view words) {
  return text.find(words) != std::string::npos;
}

// Rank 1 spends 80% of the run in `waiting`, while rank 0 computes.
std::vector<Rank> uneven_job(const Doing& waiting) {
  const Doing barrier = in_mpi("MPI_Barrier");
  return {repeating({{99, kKnownWork}, {1, barrier}}),
          repeating({{19, kKnownWork}, {80, waiting}, {1, barrier}})};
}

}  // namespace

TEST_CASE("only a gap at the end of a running stack, beneath a callee without a role, is unknown") {
  const auto built_in = [](const char* name) { return kKnownWork.in({FrameKind::Builtin, name}); };
  CHECK(split_of(unread_norm())[Activity::Unknown] == Approx(4));
  CHECK(split_of(kKnownWork.in(kGapFrame))[Activity::Unknown] == Approx(4));
  CHECK(split_of(unread_method("Comm.Get_rank"))[Activity::Unknown] == Approx(4));
  CHECK(split_of(unread_norm().in(
            {FrameKind::Native, "ddot", "", "libblas.so"}))[Activity::Native] == Approx(4));
  CHECK(split_of(unread_norm().in(user_frame("callback", 3)))[Activity::Python] == Approx(4));
  CHECK(split_of(unread_norm().while_in(ThreadState::Sleeping))[Activity::Sleep] == Approx(4));
  CHECK(split_of(built_in("<built-in method posix.write>").in(kGapFrame))[Activity::Io] ==
        Approx(4));
  CHECK(split_of(built_in("<built-in method builtins.sum>").in(kGapFrame))[Activity::Native] ==
        Approx(4));
  CHECK(split_of(unread_method("File.Write_at_all"))[Activity::Io] == Approx(4));
}

TEST_CASE("a wait that a gap hides makes the efficiencies ranges, and the report says why") {
  const Report report = report_of(uneven_job(unread_norm()));
  const Efficiency efficiency = efficiency_in(report);
  CHECK_FALSE(efficiency.parallel.value());
  CHECK(efficiency.parallel.text() == "59-99%");
  CHECK(efficiency.load_balance.text() == "60-100%");
  CHECK(efficiency.communication.text() == "99%");
  CHECK(report.summary.starts_with("None in what could be seen. 40% of the time"));
  CHECK(mentions(notes_of(report), "80% of the time of rank 1, so waits in MPI may hide there"));
  CHECK(mentions(notes_of(report), "`--mpi`"));
}

TEST_CASE("a rank without a CPU may be in a hidden wait too") {
  const Report report = report_of(uneven_job(unread_norm().while_in(ThreadState::WaitingForCpu)));
  CHECK(efficiency_in(report).parallel.text() == "59-99%");
  REQUIRE(kinds_of(report) == "starved");
  CHECK(mentions(report.findings[0].message, "may be a wait for other ranks"));
}

TEST_CASE("ranks with the same unknown time can still be out of balance") {
  const Rank rank = repeating({{20, kKnownWork}, {60, unread_norm()}, {20, in_mpi("MPI_Barrier")}});
  const Efficiency efficiency = efficiency_in(report_of({rank, rank}));
  CHECK(efficiency.load_balance.low == Approx(0.625));
  CHECK(efficiency.load_balance.high == Approx(1));
  CHECK(efficiency.communication.text() == "20-80%");
}

TEST_CASE("a few gaps leave the efficiency a figure, and are not mentioned") {
  const Rank rank = repeating({{97, kKnownWork}, {2, unread_norm()}, {1, in_mpi("MPI_Barrier")}});
  const Report report = report_of({rank, rank});
  CHECK(efficiency_in(report).parallel.text() == "97%");
  CHECK(notes_of(report).empty());
}

TEST_CASE("with the MPI layer, a gap hides no MPI call") {
  std::vector<Rank> ranks = uneven_job(unread_norm());
  for (Rank& rank : ranks) rank.counts.emplace();
  const Report report = report_of(ranks);
  CHECK(efficiency_in(report).parallel.text() == "99%");
  CHECK_FALSE(mentions(notes_of(report), "MPI"));
}

TEST_CASE("without the frames of running threads, the efficiency has only an upper bound") {
  Doing waiting = computing("exchange", 50).while_in(ThreadState::Running);
  waiting.mpi = {.method = "Comm.Barrier", .is_collective = true, .members = "all"};
  std::vector ranks{repeating({{19, kKnownWork}, {1, waiting}}),
                    repeating({{5, kKnownWork}, {15, waiting}})};
  for (Rank& rank : ranks) rank.nonblocking = true;
  const Report report = report_of(ranks);
  CHECK(efficiency_in(report).parallel.text() == "0-60%");
  CHECK(kinds_of(report) == "straggler");
  CHECK(mentions(notes_of(report), "`--mpi`"));
}

TEST_CASE("a gap beneath a method of mpi4py is that call, and the late rank is found") {
  const auto [method, function] =
      GENERATE(std::pair("Comm.Gatherv", "MPI_Gatherv"), std::pair("Comm.bcast", "MPI_Bcast"),
               std::pair("Comm.Dup", "MPI_Comm_dup"));
  Doing waiting = unread_method(method);
  if (GENERATE(false, true)) waiting.mpi = {.method = method, .is_collective = true};
  const Report report = report_of(
      {repeating({{19, kKnownWork}, {1, waiting}}), repeating({{5, kKnownWork}, {15, waiting}})});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector<std::uint32_t>{0});
  CHECK(report.findings[0].site.line == 10);
  CHECK(call_rows(report.jobs, Activity::Mpi).at(0).site.call == function);
  CHECK(efficiency_in(report).parallel.text() == "60%");
  CHECK(notes_of(report).empty());
}

TEST_CASE("a method for objects that holds the GIL above a gap is pickling") {
  Doing pickling = unread_method("Comm.bcast");
  pickling.holds_gil = true;
  const Report report = report_of({only(pickling)});
  CHECK(kinds_of(report) == "pickling");
  CHECK(report.jobs.at(0).time()[Activity::Unknown] == 0);
}

TEST_CASE("a rank that is late in unknown code is named, but not said to work") {
  const Doing waiting = unread_method("Comm.Barrier");
  const Report report = report_of({repeating({{5, kKnownWork}, {14, unread_norm()}, {1, waiting}}),
                                   repeating({{5, kKnownWork}, {15, waiting}})});
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].site.line == 20);
  CHECK(report.findings[0].is_inferred);
  CHECK(mentions(report.findings[0].message, "may be a wait for other ranks"));
}

TEST_CASE("a line whose time is all unknown is still the hot line, and without MPI no finding") {
  const Report report =
      report_of({repeating({{1, kKnownWork}, {9, unread_in("compress", "zlib.so", 7)}})});
  const LineRow line = line_rows(report.tree).at(0);
  CHECK(line.site.name_with_callee() == "step (x.py:7) > compress");
  CHECK(line.weight.unknown == Approx(3.6));
  CHECK(function_rows(report.graph).at(0)->cost.unknown == Approx(3.6));
  CHECK(kinds_of(report).empty());
  CHECK(mentions(notes_of(report), "only the Python lines are known there"));
  CHECK_FALSE(mentions(notes_of(report), "mpi"));
}

TEST_CASE("a pool whose stacks are only gaps may spin, and the report says so") {
  const Report report = report_of({Rank{[](int) {
    return std::vector{kKnownWork, Doing{{kGapFrame}}};
  }}});
  CHECK(kinds_of(report).empty());
  CHECK(mentions(notes_of(report), "idle workers that spin may hide there"));
  CHECK(mentions(notes_of(report), "with one thread"));
}

TEST_CASE("a gap does not end the wait of a rank that is stuck in a library's MPI call") {
  const Doing seen = computing("step", 20).in({FrameKind::Mpi, "MPI_Barrier", "", "libmpi.so"});
  Rank rank = repeating({{60, seen}, {1, unread_norm()}});
  rank.ends_well = false;
  CHECK(kinds_of(report_of({rank, rank})) == "stuck");
}

TEST_CASE("time that has only become unknown is no change between two runs") {
  Comparer comparer;
  comparer.add("old", report_of(uneven_job(in_mpi("MPI_Allreduce"))), 0);
  comparer.add("new", report_of(uneven_job(unread_norm())), 0);
  const Comparison comparison = comparer.finish();
  for (const Activity activity : {Activity::Mpi, Activity::Unknown}) {
    const Change& change = comparison.activities.at(static_cast<std::size_t>(activity));
    CHECK_FALSE(change.is_clear);
    CHECK(change.is_in_doubt);
  }
}

TEST_CASE("the flag for NVTX is suggested to a program that uses it, until its ranges are there") {
  const auto in_file = [](const char* function, const std::string& path) {
    return kKnownWork.in({FrameKind::Python, function, "/lib/site-packages/" + path, "", 5, 1});
  };
  Doing annotating = in_file("push_range", "nvtx/nvtx.py");
  CHECK(mentions(notes_of(report_of({only(annotating)})), "`--nvtx`"));
  CHECK(notes_of(report_of({only(in_file("<module>", "torch/cuda/nvtx.py"))})).empty());
  annotating.frames.insert(annotating.frames.begin(), {FrameKind::Task, "step"});
  CHECK(notes_of(report_of({only(annotating)})).empty());
}
