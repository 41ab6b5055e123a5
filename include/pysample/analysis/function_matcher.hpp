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

  // Each function has its name and place from the last run in which it appears.
  [[nodiscard]] const std::vector<profile::Frame>& functions() const { return functions_; }

 private:
  // Functions that may be the same one form a family. Its key is the kind of frame, the number of
  // the Python file or the library's name, and the function's name (for Python, without its class).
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
