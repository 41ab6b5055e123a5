#include "pysample/job/record_core.hpp"

#include "pysample/job/placement.hpp"
#include "pysample/recorder/recorder.hpp"

namespace pysample::job {

void record_core(const capture::CoreTarget& core, const Request& request, Listener& listener) {
  const profile::Header header{
      .version = request.version,
      .interval = std::chrono::duration_cast<profile::Micros>(request.sampling.interval),
      .native = request.sampling.native,
      .placement = find_placement(core.environment)};
  os::StallWatch stalls;
  recorder::Recorder recorder([&](const capture::Notice& notice) { listener.notice(notice); },
                              stalls);
  const auto now = capture::Clock::now();
  const capture::RecordingId recording = recorder.open(
      [&] { return std::make_unique<profile::RecordingWriter>(header, request.open_stream()); },
      now);
  capture::Batch batch = capture::sample_core(core, request.sampling, recording, now);
  recorder.hand_over(batch);
  recorder.finish(true);
}

}  // namespace pysample::job
