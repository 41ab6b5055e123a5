#include "fit.hpp"

#include <cmath>

namespace pysample::analysis {
namespace {

// A model's score is its squared errors, plus the costs of its terms. So a further term, or a rare
// one, must explain more than noise would.
struct Term {
  const char* name;
  double (*at)(double);
  double cost;
  double power;  // It grows about as n to this power.
};
constexpr std::array kTerms{
    Term{"constant", [](double) { return 1.0; }, 3, 0},
    Term{"1/n", [](double x) { return 1 / x; }, 4, -1},
    Term{"linear", [](double x) { return x; }, 4, 1},
    Term{"quadratic", [](double x) { return x * x; }, 4.5, 2},
    // Each rank may wait for each of the others.
    Term{"linear", [](double x) { return std::max(0.0, x - 1); }, 5, 1},
    Term{"logarithmic", [](double x) { return std::max(0.0, std::log2(x)); }, 6, 0.3},
    Term{"n log n", [](double x) { return std::max(0.0, x * std::log2(x)); }, 7, 1.3},
    Term{"cubic", [](double x) { return x * x * x; }, 7, 3}};
constexpr std::size_t kMaxTerms = 3;
// Models whose scores differ by less than this cannot be told apart.
constexpr double kPlausibleScore = 4;
// With larger squared errors than this, even the best model does not describe the figure.
constexpr double kMostMisfit = 20;

// Solves the equations, of which each row ends with its right-hand side. They are those of least
// squares, so they need no pivoting.
std::vector<double> solve(std::vector<std::vector<double>> rows) {
  const std::size_t size = rows.size();
  for (std::size_t pivot = 0; pivot < size; ++pivot) {
    for (std::size_t row = 0; row < size; ++row) {
      const double factor = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
      for (std::size_t column = 0; column <= size; ++column)
        rows[row][column] -= factor * rows[pivot][column];
    }
  }
  std::vector<double> solution(size);
  for (std::size_t row = 0; row < size; ++row) solution[row] = rows[row][size] / rows[row][row];
  return solution;
}

}  // namespace

double Fit::Model::at(double x) const {
  double sum = 0;
  for (const auto& [term, factor] : terms) sum += factor * kTerms.at(term).at(x);
  return sum;
}

void Fit::try_model(std::span<const FitPoint> points, const std::vector<std::size_t>& terms) {
  std::vector rows(terms.size(), std::vector<double>(terms.size() + 1));
  for (const auto& [x, y, error] : points) {
    for (std::size_t row = 0; row < terms.size(); ++row) {
      const double weighted = kTerms.at(terms[row]).at(x) / (error * error);
      for (std::size_t column = 0; column < terms.size(); ++column)
        rows[row][column] += weighted * kTerms.at(terms[column]).at(x);
      rows[row].back() += weighted * y;
    }
  }
  const std::vector<double> factors = solve(std::move(rows));
  Model model;
  for (std::size_t index = 0; index < terms.size(); ++index) {
    // No part of a program takes less than no time.
    if (!std::isfinite(factors[index]) || factors[index] < 0) return;
    model.terms.emplace_back(terms[index], factors[index]);
    model.score += kTerms.at(terms[index]).cost;
  }
  for (const auto& [x, y, error] : points) model.misfit += std::pow((model.at(x) - y) / error, 2);
  model.score += model.misfit;
  models_.push_back(std::move(model));
}

Fit::Fit(std::span<const FitPoint> points, double least_power, double most_power) {
  for (unsigned chosen = 1; chosen < 1U << kTerms.size(); ++chosen) {
    std::vector<std::size_t> terms;
    for (std::size_t term = 0; term < kTerms.size(); ++term) {
      if ((chosen >> term & 1) != 0) terms.push_back(term);
    }
    if (std::ranges::any_of(terms, [&](std::size_t term) {
          return kTerms.at(term).power < least_power || kTerms.at(term).power > most_power;
        }))
      continue;
    // With as many terms as points, any model would fit.
    if (terms.size() <= kMaxTerms && terms.size() < points.size()) try_model(points, terms);
  }
  if (models_.empty()) models_.push_back({{{0, 0}}});
  std::ranges::stable_sort(models_, {}, &Model::score);
  std::erase_if(models_, [worst = models_.front().score + kPlausibleScore](const Model& model) {
    return model.score > worst;
  });
}

Prediction::Range Fit::at(double x) const {
  const double likely = models_.front().at(x);
  Prediction::Range range{likely, likely, likely};
  for (const Model& model : models_)
    range = {likely, std::min(range.low, model.at(x)), std::max(range.high, model.at(x))};
  return range;
}

std::string Fit::growth_at(double x) const {
  if (models_.front().misfit > kMostMisfit) return {};
  const auto size = [x](const auto& term) { return term.second * kTerms.at(term.first).at(x); };
  return kTerms.at(std::ranges::max(models_.front().terms, {}, size).first).name;
}

}  // namespace pysample::analysis
