#include "recording_thread.hpp"

#include <utility>

namespace pysample::sampler {

RecordingThread::RecordingThread(std::function<void(const Notice&)> on_notice)
    : on_notice_(std::move(on_notice)), transcriber_(on_notice_), thread_([this] { run(); }) {}

RecordingThread::~RecordingThread() {
  post([this] { closing_ = true; });
  thread_.join();
}

void RecordingThread::post(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_all();
}

void RecordingThread::run() {
  while (!closing_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !tasks_.empty(); });
    const std::function<void()> task = std::move(tasks_.front());
    lock.unlock();
    try {
      task();
    } catch (const std::exception& error) {
      on_notice_({Notice::Kind::WriteFailed, 0, error.what()});
    }
    lock.lock();
    tasks_.pop_front();
    changed_.notify_all();
  }
}

void RecordingThread::open(RecordingId id, std::unique_ptr<profile::RecordingWriter> writer,
                           Clock::time_point start) {
  // std::function must be copyable.
  auto shared = std::make_shared<decltype(writer)>(std::move(writer));
  post([this, id, shared, start] { transcriber_.open(id, std::move(*shared), start); });
}

void RecordingThread::hand_over(Batch& batch) {
  auto full = std::make_shared<Batch>(std::move(batch));
  {
    const std::lock_guard lock(mutex_);
    batch = std::exchange(spare_, {});
  }
  backlog_bytes_ += full->bytes();
  post([this, full] {
    backlog_bytes_ -= full->bytes();
    transcriber_.transcribe(*full);
    full->clear();
    const std::lock_guard lock(mutex_);
    spare_ = std::move(*full);
  });
}

void RecordingThread::finish(RecordingId id, const profile::Ending& ending) {
  post([this, id, ending] { transcriber_.finish(id, ending); });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return tasks_.empty(); });
}

}  // namespace pysample::sampler
