#include "recordings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pysample/job/placement.hpp"

namespace pysample::job {

Recordings::Recordings(const Request& request, Listener& listener,
                       std::optional<profile::Placement> root, std::function<void()> wake)
    : request_(request), listener_(listener), root_(std::move(root)), wake_(std::move(wake)) {}

Recordings::Recording* Recordings::choose(recorder::Recorder& recorder,
                                          const capture::Target& target, Recording* inherited) {
  const auto& above = inherited != nullptr ? inherited->placement : root_;
  auto placement = placement_of(target.pid);
  // A child takes its ancestor's placement if it was given a clean environment, or if Hydra's proxy
  // is no longer among its ancestors.
  if (!placement || (placement->job.empty() && above && above->rank == placement->rank)) {
    placement = above;
  }
  for (Recording& recording : recordings_) {
    if (recording.placement != placement) continue;
    if (target.has_python()) note_python(recording);
    return &recording;
  }
  if (request_.wants(placement))
    return &open(recorder, {placement, host_name(), target.pid}, target.has_python());
  passed_over_ = true;
  return nullptr;
}

void Recordings::note_python(Recording& recording) {
  recording.has_python = true;
  if (start_) return;
  start_ = capture::Clock::now();
  lead_in_ = *start_ - recording.start;
}

Recordings::Recording& Recordings::open(recorder::Recorder& recorder, const Owner& owner,
                                        bool has_python) {
  using std::chrono::duration_cast;
  Recording& recording = recordings_.emplace_back();
  recording.placement = owner.placement;
  const auto wall_time = std::chrono::system_clock::now().time_since_epoch();
  recording.start = capture::Clock::now();
  if (has_python) note_python(recording);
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
      [this, &recording, owner, header] { return open_writer(recording, owner, header); },
      recording.start);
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
  auto writer = std::make_unique<profile::RecordingWriter>(
      header, [this, &recording, owner](std::string_view chunk) {
        if (recording.sink) return recording.sink(chunk);
        recording.held += chunk;
        if (recording.totals) release_held(recording, owner);
      });
  recording.totals = writer->totals();
  release_held(recording, owner);
  return writer;
}

void Recordings::release_held(Recording& recording, const Owner& owner) {
  if (!recording.has_python) return;
  if (request_.open_stream) {
    recording.files.placement = owner.placement;
    recording.sink = request_.open_stream();
  } else {
    guarded(recording, [&] { recording.files = create_files(request_.output, owner); });
    recording.sink = [this, &recording](std::string_view chunk) {
      guarded(recording, [&] { recording.files.append(chunk); });
    };
  }
  recording.sink(std::exchange(recording.held, {}));
  recording.has_header = true;
  recording.files.totals = recording.totals;
  if (!has_file_) listener_.started(recording.files);
  has_file_ = true;
  wake_();
}

bool Recordings::all_failed() const {
  return start_ &&
         std::all_of(recordings_.begin(), recordings_.end(), [](const Recording& recording) {
           return recording.write_failed || !recording.has_python;
         });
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
