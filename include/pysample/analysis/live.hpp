// A recording that is read as it is made, for `top` and `dump`.
#pragma once

#include <mutex>
#include <sstream>

#include "pysample/analysis/gpu.hpp"
#include "pysample/analysis/snapshot.hpp"
#include "pysample/analysis/stack_tally.hpp"

namespace pysample::analysis {

class RecentActivity;

class LiveRecording {
 public:
  // Over the last few seconds.
  struct Rates {
    Split time;
    double cpu = 0;  // In cores.
    double resident_bytes = 0;
    double bytes_read = 0, bytes_written = 0;  // Per second.
    Site site;                                 // At the last tick.
    bool has_exited = false;
  };

  // The one function that another thread may call.
  void append(std::string_view bytes);

  // Reads the bytes that have been appended. It returns false until there is a tick with samples,
  // and until then the only function below that may be called is `forget`.
  bool update();
  [[nodiscard]] const profile::RecordingReader& reader() const { return *reader_; }
  [[nodiscard]] std::vector<ProcessSnapshot> snapshots() const;  // As of the last tick.
  [[nodiscard]] Rates rates() const;
  // When the rank came to where it is now, in seconds from the recording's start.
  [[nodiscard]] double arrival() const;
  [[nodiscard]] const std::vector<GpuSummary>& gpus() const;  // The latest reading of each GPU.
  // Adds the samples since the start, or since `forget`.
  void add_to(CallTree& tree) const { tally_->add_to(tree); }
  void forget() {
    if (tally_ != nullptr) tally_->clear();
  }

 private:
  std::mutex mutex_;
  std::string incoming_;
  std::istringstream input_;
  View view_;
  std::unique_ptr<profile::RecordingReader> reader_;
  std::unique_ptr<Scan> scan_;
  // The scan owns these two.
  StackTally* tally_ = nullptr;
  RecentActivity* recent_ = nullptr;
};

}  // namespace pysample::analysis
