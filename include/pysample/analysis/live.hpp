// A recording that is read as it is made.
#pragma once

#include <deque>
#include <mutex>
#include <sstream>

#include "pysample/analysis/digest.hpp"

namespace pysample::analysis {

class LiveRecording {
 public:
  // Over the last few seconds.
  struct Rates {
    Split time;
    double cpu = 0;                                                // In cores.
    double resident_bytes = 0, bytes_read = 0, bytes_written = 0;  // The last two a second.
    Site site;                                                     // At the last tick.
    bool has_exited = false;
  };

  // The one function that another thread may call.
  void append(std::string_view bytes);

  // Reads what has come. False until the first tick has.
  bool update();
  [[nodiscard]] const profile::RecordingReader& reader() const { return *reader_; }
  [[nodiscard]] const std::vector<profile::Sample>& last_samples() const { return last_; }
  [[nodiscard]] Rates rates() const;
  [[nodiscard]] const std::vector<GpuSummary>& gpus() const { return gpus_; }  // As last read.
  // Adds the samples since the start, or since `forget`.
  void add_to(CallTree& tree) const { tally_->add_to(tree, {}); }
  void forget() {
    if (reader_) tally_ = std::make_unique<StackTally>(*reader_, view_);
  }

 private:
  struct Moment {
    double time = 0;
    Split spent;  // Since the start, like the usage.
    profile::Usage usage;
  };

  void add_moment(double time);

  std::mutex mutex_;
  std::string incoming_;
  std::istringstream input_;
  std::unique_ptr<profile::RecordingReader> reader_;
  std::unique_ptr<Classifier> classifier_;
  View view_;
  std::unique_ptr<StackTally> tally_;
  std::vector<profile::Sample> last_;
  std::vector<GpuSummary> gpus_;
  SiteId site_ = 0;
  Split spent_;
  std::deque<Moment> moments_;
};

}  // namespace pysample::analysis
