// Whether the last of some runs has become too slow or too large, against the first.
#pragma once

#include "pysample/analysis/comparison.hpp"

namespace pysample::analysis {

struct Limit {
  enum class Figure : std::uint8_t { Wall, Memory, Task, Code };

  Figure figure = Figure::Wall;
  std::string name;  // Of the task or the code. The limits on code are the reports' code changes.
  double percent = 0;
};

struct Gate {
  enum class Verdict : std::uint8_t { Pass, TooNoisy, Fail };
  struct Check {
    Limit limit;
    double before = 0, after = 0;  // The means, in seconds or bytes.
    Growth growth;
    Verdict verdict = Verdict::Pass;
  };

  Verdict verdict = Verdict::Pass;  // The worst of the checks'.
  std::vector<Check> checks;
  std::string failure;             // If a run has failed, this says which and how.
  std::optional<LineChange> line;  // The line that has grown most, if time has failed a check.
};

Gate judge(const Comparison& comparison, std::span<const Limit> limits, std::string failure);

}  // namespace pysample::analysis
