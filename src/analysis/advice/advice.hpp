// Lines on the critical path that are slow in a way that has a known remedy.
#pragma once

#include "ledger/run.hpp"

namespace pysample::analysis {

// One piece of code with one fault: the lines of a loop or a function, or a single line.
struct Advice {
  Sign sign = Sign::None;
  std::vector<Site> code;       // The line to name comes first.
  double seconds = 0;           // Of those lines on the critical path.
  double sign_seconds = 0;      // The part of that which shows the fault.
  double path_seconds = 0;      // Of the whole path.
  LineSigns::Seen seen;         // On all ranks.
  bool falls_unevenly = false;  // The path has far more of the sign than an average rank has.
};

struct AdviceText {
  const char* pattern;
  std::string seen;
  std::string remedy;
  std::string rewrite;
};
AdviceText text_of(const Advice& advice);

// Adds the `slow-code` findings. Where another finding names the same code, that gets the pattern.
void add_advice(const std::vector<JobRun>& runs, std::vector<Finding>& findings);

}  // namespace pysample::analysis
