// What a change to the program would gain.
#pragma once

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

// Some code, with all that it calls, takes `factor` times as long.
struct CodeChange {
  std::string name;  // A function, or FILE:LINE.
  double factor = 1;

  [[nodiscard]] bool names(const profile::Frame& frame) const;
};
inline constexpr std::size_t kMaxCodeChanges = 32;

// The times are seconds of wall time.
struct Prediction {
  struct Range {
    double likely = 0, low = 0, high = 0;
  };

  double wall = 0;
  std::optional<Range> range;  // Empty if no prediction can be made, and then `note` says why.
  std::string note;
  std::vector<std::string> unseen_names;  // Those of the changes that no sample has.
};

// A function or a line of the user's, with what each of a few factors would do.
struct WhatIfChoice {
  struct Outcome {
    double factor = 0;
    Prediction prediction;
    std::string next_bottleneck;
  };

  Site site;
  bool is_line = false;
  std::vector<Outcome> outcomes;
};

struct CriticalLine {
  Site site;
  double seconds = 0;  // On the critical path; or the line's busy time, if it is off the path.
  double wall = 0;     // Of its job.
  bool is_on_path = true;
  double gain_if_halved = 0;
};

}  // namespace pysample::analysis
