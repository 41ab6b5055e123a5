// Fits a figure that was measured at a few values with a sum of simple terms.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "pysample/analysis/what_if.hpp"

namespace pysample::analysis {

struct FitPoint {
  double x = 0, y = 0;
  double error = 0;  // The standard deviation of `y`.
};

class Fit {
 public:
  static constexpr std::size_t kLeastPoints = 3;

  // There must be that many points, with different positive values of `x`. Only terms that grow
  // about as a power of `x` in this range are tried.
  explicit Fit(std::span<const FitPoint> points, double least_power = -1, double most_power = 3);

  // The range covers all the models that fit about as well as the best.
  [[nodiscard]] Prediction::Range at(double x) const;
  // The name of the best model's largest term at `x`, such as "quadratic". Empty if none fits.
  [[nodiscard]] std::string growth_at(double x) const;

 private:
  struct Model {
    std::vector<std::pair<std::size_t, double>> terms;  // Each with its factor.
    double score = 0, misfit = 0;

    [[nodiscard]] double at(double x) const;
  };
  void try_model(std::span<const FitPoint> points, const std::vector<std::size_t>& terms);

  std::vector<Model> models_;  // The best first.
};

}  // namespace pysample::analysis
