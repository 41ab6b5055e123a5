#include "live_job.hpp"

#include "messages.hpp"
#include "refusals.hpp"

namespace pysample::cli {

LiveJob::LiveJob(std::vector<std::string> command) : command_(std::move(command)) {
  request.sampling.shares_tracer = true;
  request.open_stream = [this] {
    const std::scoped_lock lock(mutex_);
    return [&recording = recordings_.emplace_back()](std::string_view bytes) {
      recording.append(bytes);
    };
  };
}

const std::vector<analysis::LiveRecording*>& LiveJob::update() {
  std::vector<analysis::LiveRecording*> all;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& recording : recordings_) all.push_back(&recording);
  }
  std::erase_if(all, [](auto* recording) { return !recording->update(); });
  std::ranges::stable_sort(all, {}, [](const auto* recording) {
    const auto& placement = recording->reader().header().placement;
    return placement ? placement->rank : UINT32_MAX;
  });
  return latest_ = std::move(all);
}

bool LiveJob::has_sampled_all() {
  const std::scoped_lock lock(mutex_);
  return latest_.size() == recordings_.size();
}

void LiveJob::keep(std::string problem) {
  const std::scoped_lock lock(mutex_);
  problems_.push_back(std::move(problem));
}

void LiveJob::say_problems() {
  const std::scoped_lock lock(mutex_);
  for (const std::string& problem : std::exchange(problems_, {})) say(problem);
}

void LiveJob::refused(const job::RefusedProcess& process) { keep(explain(process, command_)); }
void LiveJob::notice(const capture::Notice& notice) {
  keep(explain(notice));
  if (notice.kind == capture::Notice::Kind::GaveUp) {
    suspending();
    say_problems();
  }
}
void LiveJob::failed(const std::string& reason) { keep("sampling has stopped: " + reason); }

}  // namespace pysample::cli
