#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace pysample::os {

// Runs tasks that may block, in order, on a thread of its own. Any thread may post to it.
class BackgroundWorker {
 public:
  // A task that hangs must not make the queue grow for ever. A process posts two or three tasks.
  static constexpr std::size_t kMaxWaitingTasks = 4096;

  // The worker that all sampled processes share.
  static BackgroundWorker& shared();

  BackgroundWorker();
  BackgroundWorker(const BackgroundWorker&) = delete;
  BackgroundWorker& operator=(const BackgroundWorker&) = delete;
  // Drops the waiting tasks. It does not wait for a running one, which may hang on a dead file
  // system, so a task must own everything that it uses.
  ~BackgroundWorker();

  // Starts the thread unless it is already running. The thread inherits the caller's signal mask,
  // affinity and scheduling. False if the system allows no further thread.
  bool start();
  // Starts the thread if need be. False if that fails or the queue is full.
  bool post(std::function<void()> task);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;  // The thread shares it, and may outlive this object.
};

}  // namespace pysample::os
