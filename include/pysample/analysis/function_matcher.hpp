// Recognises functions from run to run, wherever they are installed and whichever line they are at.
#pragma once

#include <map>
#include <tuple>

#include "pysample/analysis/call_tree.hpp"

namespace pysample::analysis {

class FunctionMatcher {
 public:
  // The function of each of the run's frames, as an index into `functions`.
  std::vector<profile::FrameId> add_run(const CallTree& tree);

  // As the last run that has each one names it.
  [[nodiscard]] const std::vector<profile::Frame>& functions() const { return functions_; }

 private:
  // Kind; a Python file's number, or a library; and the name, without its class if in a file.
  using Family = std::tuple<profile::FrameKind, std::string, std::string>;

  std::map<std::string, std::size_t> match_files(const CallTree& tree);
  std::vector<profile::FrameId> match_family(const std::vector<profile::Frame>& members,
                                             std::vector<profile::FrameId>& known);

  std::vector<std::string> files_;
  std::optional<std::size_t> script_;
  std::map<Family, std::vector<profile::FrameId>> families_;
  std::vector<profile::Frame> functions_;
};

}  // namespace pysample::analysis
