#include "recordings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pysample/job/placement.hpp"

namespace pysample::job {

Recordings::Recordings(const Request& request, Listener& listener,
                       std::optional<profile::Placement> root, std::function<void()> wake)
    : request_(request), listener_(listener), root_(std::move(root)), wake_(std::move(wake)) {}

Recordings::Recording* Recordings::choose(recorder::Recorder& recorder, pid_t pid,
                                          Recording* inherited) {
  const auto& above = inherited != nullptr ? inherited->placement : root_;
  auto placement = placement_of(pid);
  // A child takes its ancestor's placement if it was given a clean environment, or if Hydra's proxy
  // is no longer among its ancestors.
  if (!placement || (placement->job.empty() && above && above->rank == placement->rank)) {
    placement = above;
  }
  for (Recording& recording : recordings_) {
    if (recording.placement == placement) return &recording;
  }
  if (request_.wants(placement)) return &open(recorder, {placement, host_name(), pid});
  passed_over_ = true;
  return nullptr;
}

Recordings::Recording& Recordings::open(recorder::Recorder& recorder, const Owner& owner) {
  using std::chrono::duration_cast;
  Recording& recording = recordings_.emplace_back();
  recording.placement = owner.placement;
  const auto wall_time = std::chrono::system_clock::now().time_since_epoch();
  const auto start = capture::Clock::now();
  const profile::Header header{
      .version = request_.version,
      .host = owner.host,
      .start = duration_cast<profile::Micros>(wall_time),
      .interval = duration_cast<profile::Micros>(request_.sampling.interval),
      .native = request_.sampling.native,
      .nonblocking = request_.sampling.nonblocking,
      .placement = owner.placement,
      .samples_allocations = request_.sampling.expects_memory_layer};
  recording.id = recorder.open(
      [this, &recording, owner, header] { return open_writer(recording, owner, header); }, start);
  if (!start_) start_ = start;
  return recording;
}

void Recordings::guarded(Recording& recording, const std::function<void()>& action) {
  try {
    action();
  } catch (const std::filesystem::filesystem_error& error) {
    recording.write_failed = true;
    wake_();
    throw std::runtime_error(fmt::format("{}: {}", error.path1().string(), error.code().message()));
  }
}

std::unique_ptr<profile::RecordingWriter> Recordings::open_writer(Recording& recording,
                                                                  const Owner& owner,
                                                                  const profile::Header& header) {
  profile::RecordingWriter::Sink sink = [this, &recording](std::string_view chunk) {
    guarded(recording, [&] { recording.files.append(chunk); });
  };
  if (request_.open_stream) {
    recording.files.placement = owner.placement;
    sink = request_.open_stream();
  } else {
    guarded(recording, [&] { recording.files = create_files(request_.output, owner); });
  }
  auto writer = std::make_unique<profile::RecordingWriter>(header, sink);
  recording.has_header = true;
  recording.files.totals = writer->totals();
  if (!has_file_) listener_.started(recording.files);
  has_file_ = true;
  wake_();
  return writer;
}

bool Recordings::all_failed() const {
  return !recordings_.empty() &&
         std::all_of(recordings_.begin(), recordings_.end(),
                     [](const Recording& recording) { return recording.write_failed.load(); });
}

bool Recordings::has_rank() const {
  return std::any_of(recordings_.begin(), recordings_.end(),
                     [](const Recording& recording) { return recording.placement.has_value(); });
}

std::vector<OutputFiles> Recordings::take_files() {
  std::vector<OutputFiles> files;
  for (Recording& recording : recordings_) {
    if (recording.has_header) {
      files.push_back(std::move(recording.files));
    } else if (recording.files.descriptor) {
      ::unlink(recording.files.recording.c_str());  // Not even its header could be written.
    }
  }
  return files;
}

}  // namespace pysample::job
