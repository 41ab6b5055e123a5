#pragma once

#include <chrono>

#include "pysample/capture/target.hpp"
#include "pysample/report/dump.hpp"

namespace pysample::cli {

// Adds the suspended tasks and parked greenlets of processes to a dump, within one time limit for
// all of those processes.
class SuspendedCollector {
 public:
  SuspendedCollector(reporting::Dump& dump, bool with_locals);

  void add(const analysis::ProcessSnapshot& process, capture::Target& target);

 private:
  reporting::Dump& dump_;
  bool with_locals_;
  std::chrono::steady_clock::time_point start_;
};

// Does that for the first of each group of live processes. The search holds up none of their
// threads.
void add_suspended(bool with_locals, reporting::Dump& dump);

reporting::Variables variables_of(const cpython::FrameLocals& frame);

}  // namespace pysample::cli
