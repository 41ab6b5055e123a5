#include "pysample/capture/batch.hpp"

namespace pysample::capture {

void Batch::take_samples_of(Batch& other) {
  const auto native_start = append(native_frames, other.native_frames).start;
  const auto python_start = append(python_frames, other.python_frames).start;
  const auto tasks_start = append(task_names, other.task_names).start;
  const auto calls_start = append(mpi_calls, other.mpi_calls).start;
  for (Update update : other.updates) {
    update.stack.native.start += native_start;
    update.stack.python.start += python_start;
    update.stack.named_tasks.start += tasks_start;
    update.stack.mpi_call.start += calls_start;
    updates.push_back(update);
  }
  const auto loops_start = append(loops, other.loops).start;
  const auto numbers_start = append(tasks, other.tasks).start;
  for (Progress reading : other.progress) {
    reading.loops.start += loops_start;
    reading.tasks.start += numbers_start;
    progress.push_back(reading);
  }
  append(new_threads, other.new_threads);
  append(thread_names, other.thread_names);
  append(retired, other.retired);
  urgent = urgent || other.urgent;
  other.clear();
}

}  // namespace pysample::capture
