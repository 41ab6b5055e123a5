#include "pysample/recorder/recorder.hpp"

#include <ctime>
#include <utility>

#include "sample_writer.hpp"

namespace pysample::recorder {
namespace {

profile::Micros own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::duration_cast<profile::Micros>(std::chrono::seconds(time.tv_sec) +
                                                     std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

Recorder::Recorder(std::function<void(const Notice&)> on_notice, os::StallWatch& stalls)
    : on_notice_(std::move(on_notice)),
      stalls_(stalls),
      writer_(std::make_unique<SampleWriter>(on_notice_)),
      thread_([this] { run(); }) {}

Recorder::~Recorder() {
  post([this] { closing_ = true; });
  thread_.join();
}

void Recorder::post(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
  }
  changed_.notify_all();
}

void Recorder::run() {
  while (!closing_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !queue_.empty(); });
    const std::function<void()> work = std::move(queue_.front());
    lock.unlock();
    try {
      const os::StallWatch::Work watched(stalls_);
      work();
    } catch (const std::exception& error) {
      on_notice_({Notice::Kind::WriteFailed, 0, error.what()});
    }
    lock.lock();
    queue_.pop_front();
    changed_.notify_all();
  }
}

RecordingId Recorder::open(OpenWriter open_writer, Clock::time_point start) {
  post([this, id = recording_count_, open_writer = std::move(open_writer), start] {
    writer_->open(id, open_writer, start);
  });
  return recording_count_++;
}

void Recorder::note_children(RecordingId id, profile::CompiledChildren children,
                             Clock::time_point time) {
  post([this, id, children = std::move(children), time] {
    writer_->note_children(id, children, time);
  });
}

void Recorder::hand_over(Batch& batch) {
  auto full = std::make_shared<Batch>(std::move(batch));
  {
    const std::lock_guard lock(mutex_);
    batch = std::exchange(spare_, {});
  }
  backlog_bytes_ += full->bytes();
  post([this, full] {
    backlog_bytes_ -= full->bytes();
    writer_->write(*full);
    full->clear();
    const std::lock_guard lock(mutex_);
    spare_ = std::move(*full);
  });
}

void Recorder::finish(bool complete, const std::optional<profile::CommandExit>& exit) {
  for (RecordingId id = 0; id < recording_count_; ++id) {
    post([this, id, complete, exit, count = recording_count_] {
      writer_->finish(id, {complete, own_cpu_time() / count, exit});
    });
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return queue_.empty(); });
}

}  // namespace pysample::recorder
