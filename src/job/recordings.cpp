#include "recordings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pysample/job/placement.hpp"

namespace pysample::job {

Recordings::Recordings(const Request& request, Listener& listener,
                       std::optional<profile::Placement> root)
    : request_(request), listener_(listener), root_(std::move(root)) {}

Recordings::Recording* Recordings::choose(sampler::Sampler& sampler, pid_t pid,
                                          Recording* inherited) {
  const auto& above = inherited != nullptr ? inherited->files.placement : root_;
  auto placement = placement_of(pid);
  // A child may have been given a clean environment, or have lost the way up to Hydra's proxy.
  if (!placement || (placement->job.empty() && above && above->rank == placement->rank)) {
    placement = above;
  }
  for (Recording& recording : recordings_) {
    if (recording.files.placement == placement) return &recording;
  }
  if (request_.wants(placement)) return &open(sampler, {placement, host_name(), pid});
  passed_over_ = true;
  return nullptr;
}

Recordings::Recording& Recordings::open(sampler::Sampler& sampler, const Owner& owner) {
  using std::chrono::duration_cast;
  OutputFiles files =
      request_.open_stream ? OutputFiles{owner.placement} : create_files(request_.output, owner);
  Recording& recording = recordings_.emplace_back();
  recording.files = std::move(files);

  const auto start = sampler::Clock::now();
  const profile::Header header{
      .version = request_.version,
      .host = owner.host,
      .start = duration_cast<profile::Micros>(std::chrono::system_clock::now().time_since_epoch()),
      .interval = duration_cast<profile::Micros>(request_.sampling.interval),
      .native = request_.sampling.native,
      .nonblocking = request_.sampling.nonblocking,
      .placement = owner.placement};
  profile::RecordingWriter::Sink sink = [&recording](std::string_view chunk) {
    try {
      recording.files.append(chunk);
    } catch (const std::filesystem::filesystem_error& error) {
      recording.write_failed = true;
      throw std::runtime_error(
          fmt::format("{}: {}", error.path1().string(), error.code().message()));
    }
  };
  if (request_.open_stream) sink = request_.open_stream();
  recording.id =
      sampler.add_recording(std::make_unique<profile::RecordingWriter>(header, sink), start);
  if (!start_) {
    start_ = start;
    listener_.started(recording.files);
  }
  return recording;
}

bool Recordings::all_failed() const {
  return !recordings_.empty() &&
         std::all_of(recordings_.begin(), recordings_.end(),
                     [](const Recording& recording) { return recording.write_failed.load(); });
}

bool Recordings::has_rank() const {
  return std::any_of(recordings_.begin(), recordings_.end(), [](const Recording& recording) {
    return recording.files.placement.has_value();
  });
}

void Recordings::finish(sampler::Sampler& sampler, bool complete) {
  for (Recording& recording : recordings_) {
    if (recording.id) sampler.finish(*recording.id, complete);
  }
}

std::vector<OutputFiles> Recordings::take_files() {
  std::vector<OutputFiles> files;
  for (Recording& recording : recordings_) {
    if (recording.id) {
      files.push_back(std::move(recording.files));
    } else {
      ::unlink(recording.files.recording.c_str());  // Not even its header could be written.
    }
  }
  return files;
}

}  // namespace pysample::job
