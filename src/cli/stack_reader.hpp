#pragma once

#include "live_job.hpp"
#include "pysample/report/dump.hpp"

namespace pysample::cli {

// Samples processes for `dump`.
class StackReader : public LiveJob {
 public:
  explicit StackReader(bool with_locals);

  // Where they were at the latest tick.
  reporting::Dump read();

 private:
  void add_locals(analysis::ThreadSnapshot& thread);

  std::mutex locals_mutex_;  // Several threads take samples.
  // Each thread's function names and variables, innermost frame first.
  std::map<pid_t, std::vector<std::pair<std::string, analysis::Variables>>> locals_;
};

}  // namespace pysample::cli
