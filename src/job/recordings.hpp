#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "pysample/job/record.hpp"
#include "pysample/recorder/recorder.hpp"

namespace pysample::job {

// The recordings of one run: one per rank, and one for the processes that belong to no rank. A file
// is created when its first Python is found, so a failed start leaves none and replaces none.
class Recordings {
 public:
  struct Recording {
    std::optional<profile::Placement> placement;
    capture::RecordingId id = 0;
    std::atomic<bool> write_failed = false;
    // The recorder's thread sets these two.
    OutputFiles files;
    bool has_header = false;
  };

  // `wake` is called on another thread when has_file() or all_failed() may have changed.
  Recordings(const Request& request, Listener& listener, std::optional<profile::Placement> root,
             std::function<void()> wake);

  // Returns the recording for `pid`, or null if the request does not want that process. `inherited`
  // is the recording of its nearest sampled ancestor, if any. A new recording's file is made on the
  // thread of `recorder`, which this object must outlive.
  Recording* choose(recorder::Recorder& recorder, pid_t pid, Recording* inherited);

  [[nodiscard]] std::optional<capture::Clock::time_point> first_start() const { return start_; }
  [[nodiscard]] bool has_file() const { return has_file_; }
  [[nodiscard]] bool all_failed() const;
  [[nodiscard]] bool has_rank() const;
  [[nodiscard]] bool passed_over() const { return passed_over_; }

  // Once the recorder has finished.
  std::vector<OutputFiles> take_files();

 private:
  Recording& open(recorder::Recorder& recorder, const Owner& owner);
  std::unique_ptr<profile::RecordingWriter> open_writer(Recording& recording, const Owner& owner,
                                                        const profile::Header& header);
  void guarded(Recording& recording, const std::function<void()>& action);

  const Request& request_;
  Listener& listener_;
  std::optional<profile::Placement> root_;
  std::function<void()> wake_;
  std::deque<Recording> recordings_;
  std::optional<capture::Clock::time_point> start_;
  std::atomic<bool> has_file_ = false;
  bool passed_over_ = false;
};

}  // namespace pysample::job
