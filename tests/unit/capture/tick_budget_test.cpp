#include "tick_budget.hpp"

#include "catch.hpp"

using namespace pysample::capture;
using namespace std::chrono_literals;

namespace {

// A pysample whose ticks each cost the same.
struct BudgetedRun {
  TickBudget budget;
  Clock::time_point now = Clock::time_point(1h);
  std::chrono::nanoseconds cpu{};

  // Returns the share of one core that the ticks have taken.
  double run(std::chrono::seconds length, std::size_t busy, std::chrono::microseconds cost) {
    const auto start = std::pair(now, cpu);
    while (now - start.first < length) {
      now += 10ms * (1 << budget.halvings());
      cpu += cost;
      if (budget.count_tick(now, busy)) budget.review(now, cpu);
    }
    return std::chrono::duration<double>(cpu - start.second) / (now - start.first);
  }
};

}  // namespace

TEST_CASE("Ranks that share a core start at one rate, and cheap ticks do not raise it") {
  const auto [cores, halvings] = GENERATE(table<double, int>(
      {{2, 0}, {1, 0}, {2.0 / 3, 0}, {2.0 / 4, 1}, {2.0 / 6, 1}, {2.0 / 16, 3}, {2.0 / 1000, 6}}));
  BudgetedRun job{TickBudget(cores)};
  CHECK(job.budget.halvings() == halvings);
  job.run(20s, 1, 1us);
  CHECK(job.budget.halvings() == halvings);
}

TEST_CASE("A program with a core for each busy thread keeps the full rate at any cost") {
  BudgetedRun job{TickBudget(2)};
  job.run(10s, 2, 5ms);
  CHECK(job.budget.halvings() == 0);
}

TEST_CASE("Many busy threads lower the rate to the budget, until they are done") {
  BudgetedRun job{TickBudget(2)};
  job.run(1s, 64, 4ms);
  const double share = job.run(10s, 64, 4ms) / 2;
  CHECK(share <= 0.04);
  CHECK(share > 0.015);
  job.run(1s, 1, 100us);
  CHECK(job.budget.halvings() == 0);
}

TEST_CASE("Many threads whose ticks have become cheap get their rate back") {
  BudgetedRun job{TickBudget(2)};
  job.run(2s, 64, 4ms);
  job.run(10s, 64, 200us);
  CHECK(job.budget.halvings() == 0);
}

TEST_CASE("A costly start leaves a short, crowded run its first rate") {
  BudgetedRun job{TickBudget(2.0 / 16)};
  job.run(4s, 1, 5ms);
  CHECK(job.budget.halvings() == 3);
  job.run(4s, 1, 5ms);
  CHECK(job.budget.halvings() > 3);
}

TEST_CASE("A very costly second leaves enough ticks for what comes next") {
  BudgetedRun job{TickBudget(2)};
  job.run(1s, 200, 50ms);
  CHECK(job.budget.halvings() == 3);
}

TEST_CASE("One burst of work does not lower the rate") {
  BudgetedRun job{TickBudget(2)};
  job.run(1s, 8, 200us);
  job.cpu += 200ms;
  for (int second = 0; second < 3; ++second) {
    job.run(1s, 8, 200us);
    CHECK(job.budget.halvings() == 0);
  }
}
