#pragma once

#include <deque>
#include <mutex>

#include "pysample/analysis/live.hpp"
#include "pysample/job/record.hpp"

namespace pysample::cli {

// Samples into memory rather than files, for `dump` and `top`. Problems are kept for later, since
// the terminal may be in use.
class LiveJob : public job::Listener {
 public:
  explicit LiveJob(std::vector<std::string> command = {});

  job::Request request;

  // Reads the new data, and returns the recordings that have a sample, ordered by rank. Only one
  // thread may call this.
  const std::vector<analysis::LiveRecording*>& update();
  // What the last call of `update` has returned.
  [[nodiscard]] const std::vector<analysis::LiveRecording*>& latest() const { return latest_; }
  // Whether that has left out no recording.
  bool has_sampled_all();
  void say_problems();

  void started(const job::OutputFiles& /*files*/) override {}
  void progress(const job::Progress& /*progress*/) override {}
  void suspending() override {}
  void refused(const job::RefusedProcess& process) override;
  void notice(const capture::Notice& notice) override;
  void failed(const std::string& reason) override;
  void finished(const job::Summary& /*summary*/) override {}

 private:
  void keep(std::string problem);

  std::vector<std::string> command_;
  std::mutex mutex_;
  std::deque<analysis::LiveRecording> recordings_;
  std::vector<analysis::LiveRecording*> latest_;
  std::vector<std::string> problems_;
};

}  // namespace pysample::cli
