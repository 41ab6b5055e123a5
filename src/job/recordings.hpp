#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "pysample/job/record.hpp"

namespace pysample::job {

// The recordings of one run: one per rank, and one for the processes that belong to no rank. A file
// is created when its first Python is found, so a failed start leaves none and replaces none.
class Recordings {
 public:
  struct Recording {
    OutputFiles files;
    std::optional<sampler::RecordingId> id;
    std::atomic<bool> write_failed = false;
  };

  // Must outlive the sampler, whose writers append to these files.
  Recordings(const Request& request, Listener& listener, std::optional<profile::Placement> root);

  // The recording for `pid`. `inherited` is that of its nearest sampled ancestor, if any. Null if
  // the request does not want it.
  Recording* choose(sampler::Sampler& sampler, pid_t pid, Recording* inherited);

  [[nodiscard]] std::optional<sampler::Clock::time_point> first_start() const { return start_; }
  [[nodiscard]] bool all_failed() const;
  [[nodiscard]] bool has_rank() const;
  [[nodiscard]] bool passed_over() const { return passed_over_; }

  void finish(sampler::Sampler& sampler, bool complete);
  std::vector<OutputFiles> take_files();

 private:
  Recording& open(sampler::Sampler& sampler, const Owner& owner);

  const Request& request_;
  Listener& listener_;
  std::optional<profile::Placement> root_;
  std::deque<Recording> recordings_;
  std::optional<sampler::Clock::time_point> start_;
  bool passed_over_ = false;
};

}  // namespace pysample::job
