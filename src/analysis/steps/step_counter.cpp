#include "pysample/analysis/steps.hpp"

namespace pysample::analysis {
namespace {

// This many ticks give a length to within about a tenth.
constexpr double kTicksOfStretch = 5;
// Any step can be caught by one tick, however short it is.
constexpr double kTicksOfKnownStep = 2.5;
// The start and the end of a loop are this share of its steps each.
constexpr double kShareOfEnds = 0.1;
// The short steps of a curve are gathered into at most this many points.
constexpr double kCurvePoints = 200;

// A quantile of the lengths of the steps from `first` to before `end`, in the order of their
// stretches.
double length_at(double quantile, std::span<const Stretch> stretches, double first, double end) {
  std::vector<std::pair<double, double>> lengths;
  double at = 0, all = 0;
  for (const Stretch& stretch : stretches) {
    const auto count = static_cast<double>(stretch.count);
    const double inside = std::min(at + count, end) - std::max(at, first);
    at += count;
    if (inside <= 0) continue;
    lengths.emplace_back(stretch.seconds / count, inside);
    all += inside;
  }
  std::ranges::sort(lengths);
  double below = 0;
  for (const auto& [length, count] : lengths) {
    if ((below += count) >= quantile * all) return length;
  }
  return 0;
}

void join(Stretch& stretch, const Stretch& more) {
  if (stretch.seconds == 0)
    std::tie(stretch.first, stretch.start) = std::tie(more.first, more.start);
  stretch.count += more.count;
  stretch.seconds += more.seconds;
}

// Stretches of under `least` seconds are gathered, and a longer one stands alone.
void add_point(std::vector<Stretch>& curve, const Stretch& more, double least) {
  if (curve.empty() || std::max(curve.back().seconds, more.seconds) >= least) {
    curve.push_back(more);
  } else {
    curve.back().count = more.first + more.count - curve.back().first;
    curve.back().seconds += more.seconds;
  }
}

}  // namespace

void StepCounter::begin(std::uint64_t step, bool begins_run, bool counts_earlier) {
  if (begins_run || step_ == 0 || step < step_) {
    end();
    earlier_runs_ += step_;
    if (counts_earlier) add_unseen(step - 1);
  } else if (is_open_) {
    close(step - step_);
  } else {
    add_unseen(std::max(step - 1, step_) - step_);
  }
  step_ = step;
  is_open_ = true;
  present_ = {index(), 1};
}

void StepCounter::add(double start, double seconds, double interval) {
  if (present_.seconds == 0) present_.start = start;
  present_.seconds += seconds;
  interval_ = interval;
}

void StepCounter::add_unseen(std::uint64_t steps) {
  gathered_.count += steps;
  latest_.count += steps;
  unseen_ += steps;
}

void StepCounter::end() {
  if (std::exchange(is_open_, false)) close(1);
}

// `steps` includes those after the present one that no tick has found.
void StepCounter::close(std::uint64_t steps) {
  if (steps == 0) return;
  longest_ = std::max(longest_, present_.seconds);
  if (present_.seconds > 0) {
    const double least = kTicksOfKnownStep * interval_;
    // The steps that no tick has found are too short to be a part of a long one.
    const std::uint64_t unseen = present_.seconds < least ? unseen_ : 0;
    add_point(curve_, {present_.first - unseen, unseen + 1, present_.start, present_.seconds},
              least);
    unseen_ = 0;
  }
  join(latest_, present_);
  if (latest_.seconds >= kTicksOfStretch * interval_)
    in_order_.push_back(std::exchange(latest_, {}));
  add_unseen(steps - 1);
  if (present_.seconds >= kTicksOfStretch * interval_) {
    stretches_.push_back(present_);
    return;
  }
  join(gathered_, present_);
  if (gathered_.seconds >= kTicksOfStretch * interval_)
    stretches_.push_back(std::exchange(gathered_, {}));
}

std::vector<Stretch> StepCounter::in_order() const {
  std::vector<Stretch> all = in_order_;
  if (latest_.count > 0) join(all.empty() ? all.emplace_back() : all.back(), latest_);
  return all;
}

Pace StepCounter::pace() const {
  const std::vector<Stretch> all = in_order();
  std::vector<Stretch> by_length = stretches_;
  // Steps that no tick has found have still taken some time.
  by_length.push_back(
      {.count = gathered_.count, .seconds = std::max(gathered_.seconds, interval_ / 2)});
  Pace pace;
  for (const Stretch& stretch : all) {
    pace.count += stretch.count;
    pace.seconds += stretch.seconds;
  }
  const auto count = static_cast<double>(pace.count);
  const double ends = std::max(kShareOfEnds * count, std::min(3.0, count / 2));
  pace.median = length_at(0.5, by_length, 0, count);
  pace.first = length_at(0.5, all, 0, ends);
  pace.last = length_at(0.5, all, count - ends, count);
  for (const double start : {0.0, count - ends}) {
    pace.scatter = std::max(pace.scatter, length_at(0.75, all, start, start + ends) -
                                              length_at(0.25, all, start, start + ends));
  }
  if (longest_ >= kTicksOfKnownStep * interval_) pace.longest = longest_;
  return pace;
}

std::vector<Stretch> StepCounter::curve() const {
  double seconds = 0;
  for (const Stretch& stretch : curve_) seconds += stretch.seconds;
  std::vector<Stretch> points;
  for (const Stretch& stretch : curve_) add_point(points, stretch, seconds / kCurvePoints);
  return points;
}

Pace combined(std::span<const Pace> paces) {
  Pace sum;
  for (const Pace& pace : paces) sum.count += pace.count;
  for (const Pace& pace : paces) {
    sum.seconds += pace.seconds;
    sum.longest = std::max(sum.longest, pace.longest);
    for (const auto length : {&Pace::median, &Pace::first, &Pace::last, &Pace::scatter})
      sum.*length += pace.*length * static_cast<double>(pace.count) /
                     static_cast<double>(std::max<std::uint64_t>(sum.count, 1));
  }
  return sum;
}

}  // namespace pysample::analysis
