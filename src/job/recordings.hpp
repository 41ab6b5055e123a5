#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "pysample/job/record.hpp"
#include "pysample/recorder/recorder.hpp"

namespace pysample::job {

// The recordings of one run: one per rank, and one for the processes that belong to no rank. A file
// is created when its first Python is found, so a failed start leaves none and replaces none. What
// has been recorded until then waits in memory.
class Recordings {
 public:
  struct Recording {
    std::optional<profile::Placement> placement;
    capture::RecordingId id = 0;
    capture::Clock::time_point start;
    std::atomic<bool> write_failed = false;
    std::atomic<bool> has_python = false;
    // The recorder's thread sets the rest.
    std::shared_ptr<const profile::StackTotals> totals;
    std::string held;  // The start of the recording, while it has no sink.
    profile::RecordingWriter::Sink sink;
    OutputFiles files;
    bool has_header = false;
  };

  // `wake` is called on another thread when has_file() or all_failed() may have changed.
  Recordings(const Request& request, Listener& listener, std::optional<profile::Placement> root,
             std::function<void()> wake);

  // Returns the recording for `target`, or null if the request does not want that process.
  // `inherited` is the recording of its nearest sampled ancestor, if any. A new recording's file is
  // made on the thread of `recorder`, which this object must outlive.
  Recording* choose(recorder::Recorder& recorder, const capture::Target& target,
                    Recording* inherited);

  // When the first Python was found, and how long before that its recording had begun.
  [[nodiscard]] std::optional<capture::Clock::time_point> first_start() const { return start_; }
  [[nodiscard]] capture::Clock::duration lead_in() const { return lead_in_; }
  [[nodiscard]] bool has_file() const { return has_file_; }
  [[nodiscard]] bool all_failed() const;
  [[nodiscard]] bool has_rank() const;
  [[nodiscard]] bool passed_over() const { return passed_over_; }

  // Once the recorder has finished.
  std::vector<OutputFiles> take_files();

 private:
  Recording& open(recorder::Recorder& recorder, const Owner& owner, bool has_python);
  void note_python(Recording& recording);
  std::unique_ptr<profile::RecordingWriter> open_writer(Recording& recording, const Owner& owner,
                                                        const profile::Header& header);
  void release_held(Recording& recording, const Owner& owner);
  void guarded(Recording& recording, const std::function<void()>& action);

  const Request& request_;
  Listener& listener_;
  std::optional<profile::Placement> root_;
  std::function<void()> wake_;
  std::deque<Recording> recordings_;
  std::optional<capture::Clock::time_point> start_;
  capture::Clock::duration lead_in_{};
  std::atomic<bool> has_file_ = false;
  bool passed_over_ = false;
};

}  // namespace pysample::job
