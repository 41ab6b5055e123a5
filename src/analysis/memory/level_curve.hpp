#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace pysample::analysis {

// The lowest level of some memory in each of a few dozen equal stretches of time. Temporaries come
// and go within a stretch, so what is left shows a leak.
class LevelCurve {
 public:
  // The level holds from `seconds` on. Times must not decrease.
  void set(double seconds, double level) {
    constexpr std::size_t kMaxPoints = 64;
    while (seconds >= step_ * kMaxPoints) merge_pairs();
    const auto index = static_cast<std::size_t>(std::max(0.0, seconds) / step_);
    if (index >= points_.size()) points_.resize(index + 1, level_);
    level_ = static_cast<float>(level);
    points_.back() = std::min(points_.back(), level_);
  }

  std::vector<float> finish(double seconds) {
    set(seconds, level_);
    return std::move(points_);
  }

 private:
  void merge_pairs() {
    step_ *= 2;
    for (std::size_t index = 0; index < points_.size(); index += 2)
      points_[index / 2] =
          std::min(points_[index], points_[std::min(index + 1, points_.size() - 1)]);
    points_.resize((points_.size() + 1) / 2);
  }

  double step_ = 0.001;  // In seconds.
  float level_ = 0;
  std::vector<float> points_;
};

// A program frees its memory as it ends, so the last points say nothing of a leak.
inline std::span<const float> without_ends(std::span<const float> curve) {
  const std::size_t last = std::max<std::size_t>(2, curve.size() / 12);
  return curve.size() > last + 1 ? curve.subspan(1, curve.size() - 1 - last) : curve.first(0);
}

// The lowest level in one of the equal parts of a curve, which must have a point for each part.
inline double lowest_in(std::span<const float> curve, std::size_t part, std::size_t parts) {
  const std::size_t start = curve.size() * part / parts;
  return std::ranges::min(curve.subspan(start, curve.size() * (part + 1) / parts - start));
}

// By how much a curve rises, if it does so in each fifth; otherwise 0. So a program that loads its
// data and then works on it has no such growth, and one that loads and then leaks has only the
// leak.
inline double steady_growth(std::span<const float> whole) {
  constexpr std::size_t kParts = 5;
  // Each part must add this share of what the median part adds.
  constexpr double kLeastShareOfMedian = 0.3;
  const std::span curve = without_ends(whole);
  if (curve.size() < 2 * kParts) return 0;
  std::array<double, kParts> steps{};
  for (std::size_t part = 0; part < kParts; ++part) {
    const double next = part + 1 < kParts ? lowest_in(curve, part + 1, kParts) : curve.back();
    steps.at(part) = next - lowest_in(curve, part, kParts);
  }
  std::ranges::sort(steps);
  const double median = steps[kParts / 2];
  if (steps.front() <= std::max(0.0, kLeastShareOfMedian * median)) return 0;
  const double at_that_pace =
      median * kParts * static_cast<double>(whole.size()) / static_cast<double>(curve.size());
  return std::min<double>(at_that_pace, std::ranges::max(whole) - curve.front());
}

}  // namespace pysample::analysis
