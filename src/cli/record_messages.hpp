#pragma once

#include <mutex>
#include <set>

#include "record_options.hpp"
#include "status_line.hpp"

namespace pysample::cli {

// Prints the messages of `record`, and has the outputs written at the end. Under a launcher rank 0
// prints the summary, and each kind of problem is printed once per host.
class RecordMessages final : public job::Listener {
 public:
  explicit RecordMessages(const RecordOptions& options);

  [[nodiscard]] bool shows_progress() const;
  [[nodiscard]] bool wrote_outputs() const { return wrote_outputs_; }

  void started(const job::OutputFiles& files) override;
  void has_sampled() override;
  void progress(const job::Progress& progress) override;
  void suspending() override;
  void refused(const job::RefusedProcess& process) override;
  void left_out(const job::LeftOut& processes) override;
  void notice(const capture::Notice& notice) override;
  void failed(const std::string& reason) override;
  void finished(const job::Summary& summary) override;

 private:
  void tell(const std::string& message);
  void raise(const char* topic, const std::string& message);
  [[nodiscard]] bool prints_summary(const job::Summary& summary) const;

  const RecordOptions& options_;
  const std::optional<profile::Placement> placement_;  // Of the launched program.
  std::mutex mutex_;
  StatusLine status_;
  std::set<std::string> topics_raised_;
  std::filesystem::path first_output_;
  bool wrote_outputs_ = false;
};

}  // namespace pysample::cli
