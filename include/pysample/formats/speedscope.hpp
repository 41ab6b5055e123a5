#pragma once

#include <string>

#include "pysample/analysis/selection.hpp"
#include "pysample/formats/output_file.hpp"

namespace pysample::formats {

// Streams speedscope's JSON: one profile per timeline, then the frames that they share.
class SpeedscopeWriter {
 public:
  // `stacks` may grow between calls. Nothing is written before the first timeline.
  SpeedscopeWriter(const profile::Stacks& stacks, Sink sink);

  void add(const analysis::Timeline& timeline);
  [[nodiscard]] bool empty() const { return empty_; }
  // Needs at least one timeline, as speedscope does.
  void finish(const std::string& title);

 private:
  const profile::Stacks& stacks_;
  Sink sink_;
  bool empty_ = true;
};

}  // namespace pysample::formats
