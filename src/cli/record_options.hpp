// The command line of `record`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "outputs.hpp"
#include "pysample/job/record.hpp"
#include "remote/job_address.hpp"

namespace pysample::cli {

struct RecordOptions {
  // One of these three says what to record.
  pid_t pid = 0;
  std::optional<JobAddress> job;
  std::vector<std::string> command;
  job::Request request;
  std::vector<Format> formats;  // One for each suffix of the request's output.
  analysis::View view;
  bool quiet = false;
  bool collects_itt = true;
  bool collects_nvtx = false;
  int ready_descriptor = -1;
};

// Empty if the user asked for help, which is then printed. Throws UsageError.
std::optional<RecordOptions> parse_record_options(const std::vector<std::string>& args);

}  // namespace pysample::cli
