// One host's part of a dump, as JSON. Of processes that are alike, only the first has its frames.
#pragma once

#include "pysample/report/dump.hpp"

namespace pysample::cli {

std::string stacks_message(const reporting::Dump& dump);

class DumpMerger {
 public:
  explicit DumpMerger(reporting::Dump& dump) : dump_(dump) {}

  // Adds the processes to the dump. Throws std::exception if the message is malformed.
  void add(const std::string& host, std::string_view message);

 private:
  void keep_frames_once(analysis::ProcessSnapshot& process);

  reporting::Dump& dump_;
  std::map<std::tuple<bool, std::string, std::size_t>, analysis::ProcessSnapshot*> firsts_;
};

}  // namespace pysample::cli
