#include "swap_ledger.hpp"

#include <random>

#include "catch.hpp"

using pysample::capture::SwapLedger;
using pysample::cpython::PythonFunction;
using pysample::cpython::PythonStack;

namespace {

// A main function that calls `work` from several lines.
struct Swaps {
  PythonFunction outer, work;
  SwapLedger ledger;

  PythonStack at(std::uint32_t outer_line, std::uint32_t line, std::int64_t instruction = 0) {
    return {.frames = {{&work, line}, {&outer, outer_line}},
            .instruction = 100 * std::int64_t{line} + instruction};
  }
};

}  // namespace

TEST_CASE_METHOD(Swaps, "Nearly all swaps between random moments are allowed") {
  std::mt19937 random(3);
  const unsigned places = GENERATE(2, 10, 300);
  int allowed = 0;
  for (int swap = 0; swap < 1000; ++swap)
    allowed += ledger.try_swap(at(1, random() % places), at(1, random() % places)) ? 1 : 0;
  CHECK(allowed > 970);
}

TEST_CASE_METHOD(Swaps, "A place that the later moments never meet keeps its samples") {
  std::function<PythonStack(int)> from;
  SECTION("A line") {
    from = [this](int) { return at(1, 5); };
  }
  SECTION("One call within a line") {
    from = [this](int) { return at(1, 9, 2); };
  }
  SECTION("A call that is spread over many lines") {
    from = [this](int swap) { return at(2, 10 + swap); };
  }
  int allowed = 0;
  for (int swap = 0; swap < 1000; ++swap) allowed += ledger.try_swap(from(swap), at(1, 9)) ? 1 : 0;
  CHECK(allowed == 7);
}

TEST_CASE_METHOD(Swaps, "A place that the later moments meet too rarely gets its losses back") {
  int lost = 0;
  for (int round = 0; round < 200; ++round) {
    for (int swap = 0; swap < 2; ++swap) lost += ledger.try_swap(at(1, 1), at(1, 2)) ? 1 : 0;
    lost -= ledger.try_swap(at(1, 2), at(1, 1)) ? 1 : 0;
  }
  CHECK(lost <= 2);
}

TEST_CASE_METHOD(Swaps, "A place may lose what it has gained") {
  while (ledger.try_swap(at(1, 1), at(1, 2))) {
  }
  CHECK(ledger.try_swap(at(1, 2), at(1, 1)));
  CHECK(ledger.try_swap(at(1, 1), at(1, 2)));
}
