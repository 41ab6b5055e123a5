#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "pysample/capture/batch.hpp"
#include "pysample/os/stall_watch.hpp"
#include "pysample/profile/recording_writer.hpp"

namespace pysample::recorder {

class SampleWriter;

// Makes a recording's file and its writer. What it throws becomes a notice.
using OpenWriter = std::function<std::unique_ptr<profile::RecordingWriter>()>;

// Names and writes the sampler's batches on a thread of its own, so that neither loading symbols
// nor a slow file system delays a tick. Working in batches also keeps the CPU's caches warm.
class Recorder final : public capture::BatchSink {
 public:
  // `on_notice` is called on the recorder's thread.
  Recorder(std::function<void(const capture::Notice&)> on_notice, os::StallWatch& stalls);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  // Waits for all that was handed over.
  ~Recorder() override;

  // Returns at once; samples wait in memory until `open_writer` has returned. `start` is the start
  // time in the recording's header, on the steady clock.
  capture::RecordingId open(OpenWriter open_writer, capture::Clock::time_point start);
  // This holds for the recording's ticks from `time` on.
  void note_children(capture::RecordingId id, profile::CompiledChildren children,
                     capture::Clock::time_point time);
  // Writes the ending of every recording, and returns once all is written.
  void finish(bool complete, const std::optional<profile::CommandExit>& exit = {});

  void hand_over(capture::Batch& batch) override;
  [[nodiscard]] std::size_t backlog_bytes() const override { return backlog_bytes_; }

 private:
  void post(std::function<void()> work);
  void run();

  std::function<void(const capture::Notice&)> on_notice_;
  os::StallWatch& stalls_;
  std::unique_ptr<SampleWriter> writer_;
  capture::RecordingId recording_count_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;  // The front one is under way.
  capture::Batch spare_;
  bool closing_ = false;
  std::atomic<std::size_t> backlog_bytes_ = 0;
  std::thread thread_;
};

}  // namespace pysample::recorder
