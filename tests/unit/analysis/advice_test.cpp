// The rules that turn the signs of samples into advice.
#include "catch.hpp"
#include "made_up_job.hpp"

namespace advice_test {

using namespace made_up;
using Kind = Operation::Kind;
using Operand = Operation::Operand;

const Frame kNumpy = native_frame("_multiarray_umath.so+0x10", "_multiarray_umath.so");

Doing operating(Operation operation, const CalledName& callee = {}) {
  Doing doing = computing("step", operation.line).in(kNumpy);
  doing.operation = operation;
  doing.callee = callee;
  return doing;
}
Doing indexing(std::uint32_t line, std::uint64_t size, std::uint32_t loop_line = 4) {
  return operating({.line = line,
                    .kind = Kind::Index,
                    .operand = Operand::Array,
                    .size = size,
                    .loops = 1,
                    .loop_line = loop_line});
}
Doing other_work() { return computing("solve", 30).in(native_frame("dgemm", "libblas.so")); }

std::string patterns_of(const std::vector<Rank>& ranks) {
  std::string text;
  for (const Finding& finding : report_of(ranks).findings) {
    if (!finding.pattern.empty())
      text += (text.empty() ? "" : " ") + finding.pattern + ':' + std::to_string(finding.site.line);
  }
  return text;
}

TEST_CASE("the size of the operands tells a loop over elements from one over blocks") {
  const auto with_size = [](std::uint64_t size) {
    return patterns_of({repeating({{5, indexing(5, size)}, {5, other_work()}})});
  };
  CHECK(with_size(1) == "element-loop:5");
  CHECK(with_size(4) == "small-calls:5");
  CHECK(with_size(4096).empty());
}

TEST_CASE("the lines of one loop make one finding, whose saving is that of them all") {
  const auto job = [](std::uint32_t second_loop) {
    return std::vector{
        repeating({{7, indexing(5, 1)}, {6, indexing(6, 1, second_loop)}, {87, other_work()}})};
  };
  CHECK(patterns_of(job(6)).empty());
  const Finding finding = report_of(job(4)).findings.at(0);
  CHECK((finding.kind == "slow-code" && finding.site.line == 5));
  CHECK(finding.saving == Approx(0.52).margin(0.02));
}

TEST_CASE("a line that mostly does something else gets no advice") {
  const Doing heavy = computing("step", 5).in(native_frame("dgemm", "libblas.so"));
  CHECK(patterns_of({repeating({{4, indexing(5, 1)}, {6, heavy}})}).empty());
  CHECK(patterns_of({repeating({{1, indexing(5, 1)}, {19, computing("step", 5)}})}).empty());
  CHECK(patterns_of({repeating({{3, indexing(5, 1)}, {7, computing("step", 5)}})}) ==
        "element-loop:5");
}

TEST_CASE("the line of an apply is judged together with the function that it runs") {
  const auto with_other_work = [](int ticks) {
    const Doing line = computing("step", 5);
    const Doing apply = line.in(library_frame("apply_series_generator", "pandas/core/apply.py"));
    return patterns_of(
        {repeating({{4, apply.in(library_frame("series_generator", "pandas/core/apply.py"))},
                    {10, apply.in(user_frame("product", 2))},
                    {ticks, line.in(library_frame("wrap_results", "pandas/core/apply.py"))}})});
  };
  CHECK(with_other_work(6) == "row-loop:5");
  CHECK(with_other_work(26).empty());
}

TEST_CASE("an unknown function may work for long on small arguments") {
  const Operation call{5, Kind::Call, Operand::Array, 4};
  CHECK(patterns_of({repeating({{1, operating(call, {"solve", "mine"})}})}).empty());
  CHECK(patterns_of({repeating({{1, operating(call, {"dot", "numpy"})}})}) == "small-calls:5");
}

TEST_CASE("an array that is joined anew is a fault only if it grows") {
  const auto joining = [](std::uint64_t size) {
    return operating({.line = 5,
                      .kind = Kind::Call,
                      .operand = Operand::Array,
                      .size = size,
                      .grows = true},
                     {"concatenate", "numpy"})
        .in({FrameKind::Builtin, "<built-in method numpy.concatenate>", "", "numpy"});
  };
  CHECK(patterns_of({repeating({{100, joining(1024)}, {300, joining(2048)}})}) == "growing-copy:5");
  CHECK(patterns_of({repeating({{1, joining(2048)}})}).empty());
}

TEST_CASE("compiling is a fault only in many separate calls") {
  const auto with_calls = [](int count) {
    return patterns_of({{[count](int tick) {
      Doing doing = computing("step", 5).in(library_frame("compile", "numba/core/dispatcher.py"));
      doing.operation = {.line = 5,
                         .kind = Kind::Call,
                         .call = static_cast<std::uint32_t>(1 + tick * count / 400)};
      return std::vector{doing};
    }}});
  };
  CHECK(with_calls(2).empty());
  CHECK(with_calls(10) == "recompiling:5");
}

TEST_CASE("a library's call is small only if it ends soon, and a search counts only in one list") {
  const auto with_calls = [](Operation operation, const Frame& callee, int ticks_per_call) {
    return patterns_of({{[=](int tick) {
      Doing doing = computing("step", 5).in(callee);
      doing.operation = operation;
      doing.operation.call = 1 + tick / ticks_per_call % 15;
      return std::vector{doing};
    }}});
  };
  const Frame lookup = library_frame("__getitem__", "pandas/core/indexing.py");
  CHECK(with_calls({5, Kind::Index, Operand::Table, 1}, lookup, 1) == "row-loop:5");
  CHECK(with_calls({5, Kind::Index, Operand::Table, 1}, lookup, 50).empty());
  const Frame compare = native_frame("memcmp", "libc.so.6");
  CHECK(with_calls({5, Kind::Contains, Operand::List, 4096}, compare, 400) == "linear-search:5");
  CHECK(with_calls({5, Kind::Contains, Operand::List, 4096}, compare, 1).empty());
}

TEST_CASE("page faults are those of temporaries only if the peak does not rise with them") {
  const auto job = [](std::uint64_t kept_kib) {
    Rank rank = repeating({{1, indexing(5, 1 << 20)}});
    rank.use = [kept_kib](int, Usage& usage) {
      usage[Counter::SystemTime] += 6000;
      usage[Counter::MinorFaults] += 2000;
      usage[Counter::PeakResidentKiB] += kept_kib;
    };
    return std::vector{rank};
  };
  CHECK(patterns_of(job(0)) == "page-faults:5");
  CHECK(patterns_of(job(8000)).empty());
  const Weight line = line_rows(report_of(job(0)).tree).at(0).weight;
  CHECK(line.system == Approx(2.4).margin(0.05));
  CHECK(line.native + line.system == Approx(line.seconds));
}

TEST_CASE("a line that mostly sleeps does not lose its time to page faults") {
  Rank rank = repeating(
      {{2, indexing(5, 1 << 20)}, {8, computing("step", 5).while_in(ThreadState::Sleeping)}});
  rank.use = [](int, Usage& usage) {
    usage[Counter::SystemTime] += 1500;
    usage[Counter::MinorFaults] += 500;
  };
  CHECK(patterns_of({rank}).empty());
}

TEST_CASE("ranks that collect garbage at different steps are told so, and not to even out work") {
  const auto rank = [](bool is_first) {
    const Doing work = computing("step", 5);
    const std::pair collecting(8, work.in(marker("[garbage collection]")));
    const std::pair waiting(8, in_mpi("MPI_Allreduce"));
    const std::pair meeting(1, in_mpi("MPI_Allreduce"));
    return repeating({{16, work},
                      is_first ? collecting : waiting,
                      meeting,
                      {16, work},
                      is_first ? waiting : collecting,
                      meeting});
  };
  const Report report = report_of({rank(true), rank(false)});
  REQUIRE(report.findings.size() == 1);
  CHECK(report.findings[0].pattern == "gc");
  CHECK(report.findings[0].remedy.find("same step on all ranks") != std::string::npos);
}

}  // namespace advice_test
