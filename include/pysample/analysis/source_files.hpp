#pragma once

#include <map>
#include <string>
#include <vector>

#include "pysample/profile/model.hpp"

namespace pysample::analysis {

// Quotes lines of source files, which a recording does not hold.
class SourceFiles {
 public:
  // `start` is that of the run, since the Unix epoch.
  explicit SourceFiles(profile::Micros start) : start_(start) {}

  // Without its indentation. Empty if the file is missing, or has changed since the run began.
  std::string line(const std::string& file, std::uint32_t number);

 private:
  profile::Micros start_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace pysample::analysis
