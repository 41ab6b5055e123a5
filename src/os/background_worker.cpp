#include "pysample/os/background_worker.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace pysample::os {

struct BackgroundWorker::Queue {
  std::mutex mutex;  // Never held while a task runs.
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;
  bool has_thread = false;
  bool is_closed = false;

  // Empty once the queue is closed.
  std::function<void()> wait_for_task() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return is_closed || !tasks.empty(); });
    if (is_closed) return {};
    auto task = std::move(tasks.front());
    tasks.pop_front();
    return task;
  }
};

BackgroundWorker& BackgroundWorker::shared() {
  static BackgroundWorker worker;
  return worker;
}

BackgroundWorker::BackgroundWorker() : queue_(std::make_shared<Queue>()) {}

BackgroundWorker::~BackgroundWorker() {
  const std::lock_guard lock(queue_->mutex);
  queue_->is_closed = true;
  queue_->tasks.clear();
  queue_->changed.notify_one();
}

bool BackgroundWorker::start() {
  const std::lock_guard lock(queue_->mutex);
  if (queue_->has_thread) return true;
  try {
    std::thread([queue = queue_] {
      while (const auto task = queue->wait_for_task()) task();
    }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  queue_->has_thread = true;
  return true;
}

bool BackgroundWorker::post(std::function<void()> task) {
  if (!start()) return false;
  {
    const std::lock_guard lock(queue_->mutex);
    if (queue_->tasks.size() >= kMaxWaitingTasks) return false;
    queue_->tasks.push_back(std::move(task));
  }
  queue_->changed.notify_one();
  return true;
}

}  // namespace pysample::os
