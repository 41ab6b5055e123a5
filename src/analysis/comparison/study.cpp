#include "study.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <charconv>

#include "findings/evidence.hpp"

namespace pysample::analysis {
namespace {

// A gain below this share is not worth more cores or a larger batch.
constexpr double kLeastGain = 0.05;
// A run has not had the cores that it needs if it has waited for them for this share of its time.
constexpr double kStarvedShare = 0.15;

double mean_of(const Run& run, const std::function<double(const Repeat&)>& figure) {
  return spread_of(figures_of(run.repeats, figure)).mean;
}

std::vector<Study::Value> values_of(std::span<const Run> runs, const StudyOptions& options) {
  std::vector<Study::Value> values;
  bool are_numbers = true;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    Study::Value& value = values.emplace_back();
    value.text = options.values.empty() ? std::to_string(runs[index].repeats.front().ranks)
                                        : options.values[index];
    const char* end = value.text.data() + value.text.size();
    are_numbers = std::from_chars(value.text.data(), end, value.number).ptr == end &&
                  value.number > 0 && std::isfinite(value.number) && are_numbers;
    value.wall = spread_of(figures_of(runs[index].repeats, &Repeat::wall));
    value.startup = mean_of(runs[index], &Repeat::startup);
    value.core_wait = mean_of(runs[index], &Repeat::core_wait);
    value.peak_bytes = std::ranges::max(figures_of(runs[index].repeats, &Repeat::peak_bytes));
    value.is_starved = value.core_wait > kStarvedShare * (value.wall.mean - value.startup);
  }
  for (Study::Value& value : values) value.number = are_numbers ? value.number : 0;
  return values;
}

// The loop whose steps are the pieces of work: of those that take most of the time, the innermost.
const LoopSteps* working_loop(const Repeat& repeat) {
  const LoopSteps* found = nullptr;
  for (const LoopSteps& loop : repeat.loops) {
    if (loop.pace.seconds > (repeat.wall - repeat.startup) / 2 &&
        (found == nullptr || loop.pace.count > found->pace.count))
      found = &loop;
  }
  return found;
}

class StudyMaker {
 public:
  StudyMaker(std::span<const Run> runs, const StudyOptions& options)
      : runs_(runs),
        study_{.parameter = options.values.empty() ? "ranks" : options.parameter,
               .values = values_of(runs, options)} {
    const auto ends = std::ranges::minmax_element(values_, {}, &Study::Value::number);
    low_ = ends.min - values_.begin();
    high_ = ends.max - values_.begin();
    const LoopSteps* first = working_loop(runs.front().repeats.front());
    has_loop_ = first != nullptr && std::ranges::all_of(runs, [&](const Run& run) {
                  return std::ranges::all_of(run.repeats, [&](const Repeat& repeat) {
                    const LoopSteps* loop = working_loop(repeat);
                    return loop != nullptr && loop->site == first->site;
                  });
                });
    study_.kind = find_kind(options.is_size);
    study_.is_weak = options.is_weak && study_.adds_cores();
  }

  Study make(std::span<const LineChange> lines) {
    add_figures();
    choose_best();
    for (const auto& [site, change] : lines)
      study_.lines.push_back(
          {site, change.seconds,
           change.seconds.back() - change.seconds.front() * values_.back().ideal});
    std::ranges::stable_sort(study_.lines, std::greater(), &Study::Line::loss);
    return std::move(study_);
  }

 private:
  // How many times as large the figure is at the highest value as at the lowest.
  [[nodiscard]] double rise_of(const std::function<double(const Repeat&)>& figure) const {
    return mean_of(runs_[high_], figure) / mean_of(runs_[low_], figure);
  }
  [[nodiscard]] double rise_of_steps() const {
    return !has_loop_ ? 1 : rise_of([](const Repeat& repeat) {
      return static_cast<double>(working_loop(repeat)->pace.count);
    });
  }

  [[nodiscard]] bool sets_threads() const {
    bool is_stated = true;
    for (std::size_t index = 0; index < runs_.size(); ++index) {
      is_stated =
          is_stated && std::ranges::any_of(runs_[index].repeats.front().thread_variables,
                                           [&](const std::string& variable) {
                                             return variable.ends_with('=' + values_[index].text);
                                           });
    }
    return is_stated ||
           mean_of(runs_[high_], &Repeat::threads) - mean_of(runs_[low_], &Repeat::threads) >
               values_[high_].number - values_[low_].number - 0.5;
  }

  // The sweep does not say what its parameter means, but the runs show what it has changed.
  [[nodiscard]] Study::Kind find_kind(std::optional<bool> is_size) const {
    const auto ranks = [](const Run& run) { return run.repeats.front().ranks; };
    if (std::ranges::any_of(runs_, [&](const Run& run) { return ranks(run) != ranks(runs_[0]); }))
      return Study::Kind::RankCount;
    if (values_[high_].number == values_[low_].number) return Study::Kind::Setting;
    if (is_size) return *is_size ? Study::Kind::Size : Study::Kind::Setting;
    if (values_[low_].number >= 1 && sets_threads()) return Study::Kind::Workers;
    // A GPU with room to spare takes no longer for a larger batch, so only the name tells of that.
    if (boost::icontains(study_.parameter, "batch") || boost::icontains(study_.parameter, "size"))
      return Study::Kind::Size;
    const double rise = rise_of([](const Repeat& repeat) { return repeat.wall - repeat.startup; });
    return rise > 1 + kLeastShare || rise_of_steps() < 1 - kLeastShare ? Study::Kind::Size
                                                                       : Study::Kind::Setting;
  }

  [[nodiscard]] double cores_of(std::size_t index) const {
    if (study_.kind == Study::Kind::RankCount)
      return static_cast<double>(runs_[index].repeats.front().ranks);
    return study_.kind == Study::Kind::Workers ? values_[index].number : 1;
  }

  void add_figures() {
    const bool grows = study_.kind == Study::Kind::Size || study_.is_weak;
    // Steps are the same work in all runs, unless the parameter is what sets their number.
    const double steps = rise_of_steps();
    const bool counts_steps = has_loop_ && steps < 1 + kLeastShare &&
                              (study_.kind == Study::Kind::Size || steps > 1 - kLeastShare);
    const auto work_of = [&](std::size_t index, const Repeat& repeat) {
      return (!grows           ? 1
              : study_.is_weak ? cores_of(index)
                               : values_[index].number) *
             (counts_steps ? static_cast<double>(working_loop(repeat)->pace.count) : 1);
    };
    const char* piece = counts_steps ? "steps" : "runs";
    study_.throughput_unit = grows ? fmt::format("{} x {} a second", study_.parameter, piece)
                                   : fmt::format("{} a second", piece);
    for (std::size_t index = 0; index < runs_.size(); ++index) {
      Study::Value& value = values_[index];
      const std::span<const Repeat> repeats = runs_[index].repeats;
      const double more_cores = cores_of(index) / cores_of(0);
      const double more_work = study_.kind == Study::Kind::Size
                                   ? work_of(index, repeats[0]) / work_of(0, runs_[0].repeats[0])
                                   : (study_.is_weak ? more_cores : 1);
      value.ideal = more_work / more_cores;
      const auto speedup = [&](const Repeat& repeat) {
        return more_work * values_[0].wall.mean / repeat.wall;
      };
      value.speedup = spread_of(figures_of(repeats, speedup));
      value.speedup.mean = more_work * values_[0].wall.mean / value.wall.mean;
      value.efficiency = {value.speedup.mean / more_cores};
      if (value.speedup.deviation)
        value.efficiency.deviation = *value.speedup.deviation / more_cores;
      value.throughput = spread_of(figures_of(repeats, [&](const Repeat& repeat) {
        const double seconds =
            counts_steps ? working_loop(repeat)->pace.seconds : repeat.wall - repeat.startup;
        return work_of(index, repeat) / std::max(seconds, repeat.interval);
      }));
    }
  }

  void choose_best() {
    const auto merit = [&](const Study::Value& value) {
      return study_.kind == Study::Kind::Size ? value.throughput.mean : value.speedup.mean;
    };
    const auto top = std::ranges::max_element(values_, {}, merit);
    study_.best = top - values_.begin();
    for (std::size_t index = 0; index < values_.size(); ++index) {
      if (merit(values_[index]) * (1 + kLeastGain) >= merit(*top) &&
          values_[index].number < values_[study_.best].number)
        study_.best = index;
    }
  }

  std::span<const Run> runs_;
  Study study_;
  std::vector<Study::Value>& values_ = study_.values;
  std::size_t low_ = 0, high_ = 0;
  bool has_loop_ = false;
};

}  // namespace

std::optional<Study> study_of(const Comparison& comparison, const StudyOptions& options) {
  const std::vector<Run>& runs = comparison.runs;
  if (std::ranges::any_of(runs,
                          [](const Run& run) { return run.repeats.empty() || run.wall <= 0; }))
    return std::nullopt;
  Study study = StudyMaker(runs, options).make(comparison.lines);
  if (options.values.empty() && study.kind != Study::Kind::RankCount) return std::nullopt;
  add_forecasts(runs, options.predict, study);
  study.request = request_for(runs, study);
  return study;
}

}  // namespace pysample::analysis
