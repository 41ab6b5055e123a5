#pragma once

#include <mutex>
#include <set>

#include "record_options.hpp"
#include "status_line.hpp"

namespace pysample::cli {

// Tells the user how a recording goes, and has its outputs written. Under a launcher rank 0 tells
// the news, and each kind of problem is told by one rank per host.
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
  void notice(const capture::Notice& notice) override;
  void failed(const std::string& reason) override;
  void finished(const job::Summary& summary) override;

 private:
  void tell(const std::string& message);
  void raise(const char* topic, const std::string& message);
  [[nodiscard]] bool has_last_word(const job::Summary& summary) const;

  const RecordOptions& options_;
  const std::optional<profile::Placement> placement_;  // Of the launched program.
  std::mutex mutex_;
  StatusLine status_;
  std::set<std::string> topics_raised_;
  std::filesystem::path first_output_;
  bool wrote_outputs_ = false;
};

}  // namespace pysample::cli
