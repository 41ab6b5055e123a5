// What several runs say of how a program scales with one parameter.
#pragma once

#include "pysample/analysis/repeat.hpp"

namespace pysample::analysis {

struct StudyOptions {
  // These two are empty unless the runs are those of a sweep.
  std::string parameter;
  std::vector<std::string> values;
  bool is_weak = false;  // The problem grows along with the ranks or workers.
  std::vector<double> predict;
  std::optional<bool> is_size;  // The user's word on whether the work grows with the value.
};

struct Study {
  enum class Kind : std::uint8_t {
    RankCount,
    Workers,  // Threads or processes.
    Size,     // The work grows with the value, or each step's does.
    Setting,  // The work stays the same.
  };
  struct Value {
    std::string text;
    double number = 0;  // 0 if the values are not all positive numbers.
    Spread wall, speedup, efficiency;
    Spread throughput;  // Without start-up.
    double ideal = 1;   // The time that would be ideal, against that of the first value.
    double startup = 0, core_wait = 0, peak_bytes = 0;
    bool is_starved = false;  // Its ranks have waited long for cores.
  };
  struct Line {
    Site site;
    std::vector<double> seconds;  // By value.
    double loss = 0;              // At the last value, beyond the ideal.
    std::string growth;           // Such as "quadratic". Empty with too few values.
    std::vector<std::optional<double>> predicted;
  };
  struct Forecast {
    double value = 0;
    std::optional<Prediction::Range> wall;  // If this is empty, the note says why.
    double peak_bytes = 0;
    std::string note;
  };
  struct Request {
    std::string reason;
    std::vector<std::string> lines;  // Each begins with #SBATCH.
  };

  std::string parameter;
  Kind kind = Kind::Setting;
  bool is_weak = false;
  std::string throughput_unit;
  std::vector<Value> values;
  std::size_t best = 0;     // The value past which nothing is gained.
  std::vector<Line> lines;  // The largest loss first.
  std::vector<Forecast> forecasts;
  Request request;

  [[nodiscard]] bool adds_cores() const { return kind == Kind::RankCount || kind == Kind::Workers; }
};

}  // namespace pysample::analysis
