#pragma once

#include <regex.h>

#include <memory>
#include <string>
#include <vector>

#include "pysample/profile/model.hpp"

namespace pysample::analysis {

// Extended regular expressions, as `grep -E` takes them, that choose frames. These are the C
// library's, because std::regex overflows the stack on a long name.
class FramePatterns {
 public:
  // Throws std::invalid_argument, with the reason, for a malformed expression.
  void add(const std::string& expression);

  // Whether some expression matches a part of the frame's name, file or library.
  [[nodiscard]] bool match(const profile::Frame& frame) const;
  [[nodiscard]] const std::vector<std::string>& expressions() const { return expressions_; }
  [[nodiscard]] bool empty() const { return expressions_.empty(); }

  bool operator==(const FramePatterns& other) const { return expressions_ == other.expressions_; }

 private:
  std::vector<std::string> expressions_;
  std::vector<std::shared_ptr<regex_t>> compiled_;
};

}  // namespace pysample::analysis
