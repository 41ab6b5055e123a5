// Extrapolates a study, and says what to ask of the scheduler.
#include <set>

#include "findings/evidence.hpp"
#include "fit.hpp"
#include "study.hpp"

namespace pysample::analysis {
namespace {

// Two runs of one line differ by about this share of its time.
constexpr double kRerunError = 0.03;
// A smaller line has too few samples for a model of its own.
constexpr double kLeastShareToFit = 0.02;
// Even the right model is this far off, for each doubling beyond the values that were measured.
constexpr double kErrorOfDoubling = 0.05;
// POP accepts this efficiency, and jobstats advises this much more memory than the peak.
constexpr double kLeastEfficiency = 0.8;
constexpr double kMemoryMargin = 1.2;
constexpr double kTimeMargin = 1.5;

// The runs that show how the program itself scales.
std::vector<std::size_t> usable_values(std::span<const Run> runs, const Study& study) {
  std::vector<std::size_t> usable;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (study.values[index].number > 0 && !study.values[index].is_starved &&
        runs[index].failure().empty())
      usable.push_back(index);
  }
  return usable;
}

std::string reason_to_decline(const Study& study, std::span<const std::size_t> usable) {
  std::set<double> numbers;
  for (const std::size_t index : usable) numbers.insert(study.values[index].number);
  if (numbers.size() >= Fit::kLeastPoints) return {};
  if (study.values.front().number == 0) return "The values are not all positive numbers.";
  const bool has_starved = std::ranges::any_of(study.values, &Study::Value::is_starved);
  return fmt::format(
      "A fit needs at least {} sizes, and has {}.{}", Fit::kLeastPoints, numbers.size(),
      has_starved ? " Runs that waited for cores do not count, since they do not show "
                    "how the program scales. Give each rank a core of its own."
                  : " Run more of them.");
}

class Forecaster {
 public:
  Forecaster(std::span<const Run> runs, Study& study, std::vector<std::size_t> usable)
      : runs_(runs), study_(study), usable_(std::move(usable)) {
    std::vector<double> rest, startup, peaks;
    for (const Study::Value& value : study.values) {
      rest.push_back(value.wall.mean - value.startup);
      startup.push_back(value.startup);
      peaks.push_back(value.peak_bytes);
    }
    for (const std::size_t index : usable_)
      largest_ = std::max(largest_, study.values[index].number);
    for (Study::Line& line : study.lines) {
      if (std::ranges::none_of(usable_, [&](std::size_t index) {
            return line.seconds[index] >= kLeastShareToFit * study.values[index].wall.mean;
          }))
        continue;
      lines_.emplace_back(&line, Fit(points_of(line.seconds)));
      line.growth = lines_.back().second.growth_at(largest_);
      std::ranges::transform(rest, line.seconds, rest.begin(), std::minus());
    }
    // The rest is a difference of larger figures, and has their errors. It and start-up are noisy
    // sums of many things, in which a steep term would be a chance that swamps the prediction.
    others_ = {Fit(points_of(startup, kLeastShare), 0, 1),
               Fit(points_of(rest, kRerunError, kLeastShareToFit), -1, 1), Fit(points_of(peaks))};
    least_startup_ = std::ranges::min(startup);
  }

  Study::Forecast at(double x) {
    const Prediction::Range startup = others_[0].at(x), rest = others_[1].at(x);
    Prediction::Range wall{startup.likely + rest.likely,
                           std::min(startup.low, least_startup_) + rest.low,
                           startup.high + rest.high};
    for (Study::Line& line : study_.lines) line.predicted.emplace_back();
    for (const auto& [line, model] : lines_) {
      const auto [likely, low, high] = model.at(x);
      line->predicted.back() = likely;
      wall = {wall.likely + likely, wall.low + low, wall.high + high};
    }
    const double error =
        wall.likely * kErrorOfDoubling * (1 + std::max(0.0, std::log2(x / largest_)));
    wall.low = std::max(0.0, std::min(wall.low, wall.likely - error));
    wall.high = std::max(wall.high, wall.likely + error);
    return {x, wall, others_[2].at(x).likely, note(startup.likely, wall.likely)};
  }

 private:
  [[nodiscard]] std::vector<FitPoint> points_of(std::span<const double> figures,
                                                double own_share = kRerunError,
                                                double wall_share = 0) const {
    std::vector<FitPoint> points;
    for (const std::size_t index : usable_) {
      const double y = std::max(0.0, figures[index]), tick = runs_[index].interval;
      const auto repeats = static_cast<double>(runs_[index].repeats.size());
      // Work mostly comes in stretches of several ticks, which halves the error of sampling.
      const double sampling = std::sqrt((y / 4 + tick) * tick / repeats);
      points.push_back(
          {study_.values[index].number, y,
           std::hypot(own_share * y, sampling, wall_share * study_.values[index].wall.mean)});
    }
    return points;
  }

  [[nodiscard]] std::string note(double startup, double wall) const {
    std::vector<std::string> notes;
    if (usable_.size() < runs_.size())
      notes.emplace_back("Runs that waited for cores, or failed, are left out of the fit.");
    if (startup - least_startup_ > kLeastShare * wall)
      notes.push_back(fmt::format(
          "Of that, start-up is {}. It may stay at {} where each rank has a core of its own.",
          seconds_text(startup), seconds_text(least_startup_)));
    return fmt::to_string(fmt::join(notes, " "));
  }

  std::span<const Run> runs_;
  Study& study_;
  std::vector<std::size_t> usable_;
  std::vector<std::pair<Study::Line*, Fit>> lines_;
  std::vector<Fit> others_;  // Of start-up, of the rest of the time, and of the peak of memory.
  double largest_ = 0, least_startup_ = 0;
};

// More cores are worth asking for only while they are well used.
std::size_t value_to_request(std::span<const Run> runs, const Study& study) {
  const std::vector<Study::Value>& values = study.values;
  if (!study.adds_cores()) {
    // A larger batch is a choice, whereas a larger problem is the aim.
    const auto largest = std::ranges::max_element(values, {}, &Study::Value::number);
    return study.kind == Study::Kind::Size && largest->ideal > 1 + kLeastShare
               ? largest - values.begin()
               : study.best;
  }
  const auto smallest = std::ranges::min_element(values, {}, &Study::Value::number);
  std::size_t chosen = smallest - values.begin();
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index].efficiency.mean >= kLeastEfficiency * smallest->efficiency.mean &&
        runs[index].failure().empty() && values[index].number <= values[study.best].number &&
        values[index].number > values[chosen].number)
      chosen = index;
  }
  return chosen;
}

}  // namespace

void add_forecasts(std::span<const Run> runs, std::span<const double> values, Study& study) {
  std::vector<std::size_t> usable = usable_values(runs, study);
  if (const std::string reason = reason_to_decline(study, usable); !reason.empty()) {
    for (const double value : values) study.forecasts.push_back({.value = value, .note = reason});
    for (Study::Line& line : study.lines) line.predicted.resize(values.size());
    return;
  }
  Forecaster forecaster(runs, study, std::move(usable));
  for (const double value : values) study.forecasts.push_back(forecaster.at(value));
}

Study::Request request_for(std::span<const Run> runs, const Study& study) {
  const std::size_t index = value_to_request(runs, study);
  if (!runs[index].failure().empty()) return {};
  const Study::Value& value = study.values[index];
  const Repeat& repeat = runs[index].repeats.front();
  double seconds = std::ranges::max(figures_of(runs[index].repeats, &Repeat::wall));
  double bytes = value.peak_bytes, number = value.number;
  Study::Request request{fmt::format("{} = {}", study.parameter, value.text)};
  if (study.adds_cores())
    request.reason += fmt::format(", the most that is worth it at an efficiency of {} or more",
                                  percent_text(kLeastEfficiency, 1));
  if (const auto wall = study.forecasts.empty() ? std::nullopt : study.forecasts.back().wall) {
    const Study::Forecast& forecast = study.forecasts.back();
    std::tie(seconds, bytes, number) = std::tie(wall->high, forecast.peak_bytes, forecast.value);
    request.reason = fmt::format("{} = {:g}, as predicted", study.parameter, number);
  }
  const double more_ranks =
      study.kind == Study::Kind::RankCount && number > 0 ? number / value.number : 1;
  const double ranks = std::round(static_cast<double>(repeat.ranks) * more_ranks);
  const double cores =
      std::max(1.0, study.kind == Study::Kind::Workers ? number : std::round(repeat.busy_threads));
  const auto minutes = std::llround(std::ceil(kTimeMargin * seconds / 60));
  const auto add = [&](const std::string& option) {
    request.lines.push_back("#SBATCH --" + option);
  };
  // The memory is that of one host, so the ranks must be placed as they were. More ranks than were
  // measured may need more hosts, which is for the scheduler to say.
  const bool has_more_ranks = std::ranges::all_of(
      runs, [&](const Run& run) { return ranks > static_cast<double>(run.repeats.front().ranks); });
  const double mebibytes = kMemoryMargin * bytes / (1 << 20);
  if (!has_more_ranks) add(fmt::format("nodes={}", repeat.hosts));
  add(fmt::format("ntasks={:.0f}", ranks));
  add(fmt::format("cpus-per-task={:.0f}", cores));
  add(has_more_ranks
          ? fmt::format("mem-per-cpu={:.0f}M",
                        std::max(1.0, std::ceil(mebibytes * static_cast<double>(repeat.hosts) /
                                                ranks / cores)))
          : fmt::format("mem={:.0f}M", std::max(1.0, std::ceil(mebibytes))));
  add(fmt::format("time={:02}:{:02}:00", minutes / 60, minutes % 60));
  return request;
}

}  // namespace pysample::analysis
