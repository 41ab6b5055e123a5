#include <random>

#include "catch.hpp"
#include "comparison/fit.hpp"
#include "made_up_job.hpp"
#include "pysample/analysis/gate.hpp"

namespace study_test {

using namespace made_up;

TEST_CASE("a fit finds the planted terms through noise, and its range holds the truth") {
  const std::map<std::string, double (*)(double)> planted{
      {"1/n", [](double x) { return 8 / x; }},
      {"constant", [](double) { return 2.0; }},
      {"linear", [](double x) { return 0.3 * x; }},
      {"quadratic", [](double x) { return 1 + 0.1 * x * x; }}};
  std::mt19937 random(1);  // NOLINT(cert-msc*): the test must be the same each time.
  std::normal_distribution noise(1.0, 0.01);
  for (const auto& [name, time] : planted) {
    std::vector<FitPoint> points;
    for (const double x : {1, 2, 4, 8})
      points.push_back({x, time(x) * noise(random), 0.03 * time(x)});
    const Fit fit(points);
    CHECK(fit.growth_at(8) == name);
    CHECK(fit.at(32).likely == Approx(time(32)).epsilon(0.06));
  }
}

TEST_CASE("steps that no tick has found are counted, and a long one does not bend the usual one") {
  StepCounter counter;
  std::uint64_t step = 3;
  for (int tick = 0; tick < 200; ++tick) {
    const bool is_in_long_step = tick > 100 && tick <= 150;
    if (!is_in_long_step) counter.begin(step += 4, tick == 0, true);
    counter.add(tick * 0.01, 0.01, 0.01);
  }
  counter.end();
  const Pace pace = counter.pace();
  CHECK(pace.count == step);
  CHECK(pace.median == Approx(0.0025).epsilon(0.05));
  CHECK(pace.longest.value_or(0) == Approx(0.51));
  const Stretch last = counter.curve().back();
  CHECK(last.seconds / static_cast<double>(last.count) == Approx(0.0025));
  CHECK_FALSE(pace.has_trend());
}

TEST_CASE("a slow step has its own point in the curve, under its own number") {
  StepCounter counter;
  for (std::uint64_t step = 101; step <= 2000; ++step) {
    counter.begin(step, false, false);
    counter.add(0, step == 500 ? 0.3 : 0.01, 0.01);
  }
  counter.end();
  const std::vector<Stretch> curve = counter.curve();
  const Stretch slowest = std::ranges::max(curve, {}, &Stretch::seconds);
  CHECK((slowest.first == 499 && slowest.count == 1));
  CHECK((curve.front().first == 100 && curve.back().first + curve.back().count == 2000));
  CHECK(curve.size() < 250);
}

TEST_CASE("a slow step that comes at regular times is no trend") {
  StepCounter counter;
  for (std::uint64_t step = 10; step <= 100; step += 10) {
    counter.begin(step, step == 10, true);
    counter.add(0.01 * static_cast<double>(step), 0.1, 0.01);
  }
  counter.end();
  CHECK(counter.pace().count == 100);
  CHECK(counter.pace().median > 0);
  CHECK_FALSE(counter.pace().has_trend());
}

TEST_CASE("a trend needs enough steps, and must stand out from their scatter") {
  const auto has_trend = [](const std::vector<double>& lengths) {
    StepCounter counter;
    for (std::uint64_t step = 0; const double seconds : lengths) {
      ++step;
      counter.begin(step, step == 1, true);
      counter.add(0, seconds, 0.01);
    }
    counter.end();
    return counter.pace().has_trend();
  };
  CHECK(has_trend({1, 2, 3, 4, 5, 6}));
  CHECK(has_trend({1, 1, 1, 1, 1, 1, 1, 1, 1, 3, 3, 3}));
  CHECK_FALSE(has_trend({3, 1}));
  CHECK_FALSE(has_trend({1, 1, 9, 3, 1, 1, 9, 3, 1, 1, 9, 3}));
}

Comparison compared(const std::vector<std::vector<Rank>>& runs, const StudyOptions& options = {}) {
  Comparer comparer;
  for (const std::vector<Rank>& ranks : runs) comparer.add("run", report_of(ranks), 0);
  return comparer.finish(options);
}

TEST_CASE("runs that wait for cores are not fitted as if they scaled") {
  const auto job = [](std::size_t ranks) {
    const Doing work = computing("solve", 5);
    return std::vector(
        ranks, ranks <= 2 ? repeating({{1, work}})
                          : repeating({{1, work}, {1, work.while_in(ThreadState::WaitingForCpu)}}));
  };
  const Study study = compared({job(1), job(2), job(4)}, {.predict = {8}}).study.value_or(Study());
  CHECK((study.values.at(2).is_starved && !study.forecasts.at(0).wall));
  CHECK(study.forecasts.at(0).note.find("waited for cores") != std::string::npos);
}

TEST_CASE("lines that an edit has moved are still the same lines") {
  const auto job = [](std::uint32_t first, int second_ticks) {
    return std::vector{repeating({{10, computing("solve", first)},
                                  {second_ticks, computing("solve", first + 1)},
                                  {10 - second_ticks, computing("solve", first + 2)}})};
  };
  const Comparison comparison = compared({job(5, 2), job(6, 8)});
  REQUIRE(comparison.lines.size() == 3);
  for (const auto& [site, change] : comparison.lines) CHECK(change.is_clear == (site.line != 6));
}

TEST_CASE("the gate fails only on a growth that noise cannot explain") {
  const auto verdict = [](const std::vector<double>& before, const std::vector<double>& after) {
    Comparison comparison{.runs = {{}, {}}};
    for (const double wall : before) comparison.runs[0].repeats.push_back({wall});
    for (const double wall : after) comparison.runs[1].repeats.push_back({wall});
    return judge(comparison, std::vector{Limit{.percent = 10}}, "").verdict;
  };
  // The machine has slow spells, which the fastest runs have escaped.
  CHECK(verdict({1, 1.8, 1.01, 1.7}, {1.15, 1.16, 1.2, 2}) == Gate::Verdict::Fail);
  CHECK(verdict({1, 1.01, 1.02, 1}, {1.8, 1.01, 1.7, 1}) == Gate::Verdict::Pass);
  CHECK(verdict({1, 1.2, 1.5}, {0.9, 1.6, 1.4}) == Gate::Verdict::TooNoisy);
}

}  // namespace study_test
