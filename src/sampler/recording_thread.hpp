#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "transcriber.hpp"

namespace pysample::sampler {

// Runs the Transcriber apart from the ticks, so that neither loading symbols nor a slow file system
// delays one. In batches, the work also finds its caches warm.
class RecordingThread {
 public:
  explicit RecordingThread(std::function<void(const Notice&)> on_notice);
  RecordingThread(const RecordingThread&) = delete;
  RecordingThread& operator=(const RecordingThread&) = delete;
  // Waits for all that was handed over.
  ~RecordingThread();

  void open(RecordingId id, std::unique_ptr<profile::RecordingWriter> writer,
            Clock::time_point start);
  // Leaves `batch` empty.
  void hand_over(Batch& batch);
  // Returns once the recording is written.
  void finish(RecordingId id, const profile::Ending& ending);

  [[nodiscard]] std::size_t backlog_bytes() const { return backlog_bytes_; }

 private:
  void post(std::function<void()> task);
  void run();

  std::function<void(const Notice&)> on_notice_;
  Transcriber transcriber_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  // The front one is under way.
  Batch spare_;
  bool closing_ = false;
  std::atomic<std::size_t> backlog_bytes_ = 0;
  std::thread thread_;
};

}  // namespace pysample::sampler
