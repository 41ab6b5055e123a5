#include "asyncio_threads.hpp"

namespace pysample::capture {

void AsyncioThreads::update(std::span<const cpython::AsyncioTask> tasks, TickNumber tick,
                            Batch::NewThread& next, Batch& batch) {
  constexpr auto kState = profile::ThreadState::Sleeping;
  auto ended = std::exchange(keys_, {});
  for (const cpython::AsyncioTask& task : tasks) {
    const auto known = ended.extract({task.address, task.name});
    const ThreadKey key = known ? known.mapped() : next.key;
    if (!keys_.try_emplace({task.address, task.name}, key).second) continue;
    if (!known) {
      batch.new_threads.push_back(next);
      batch.thread_names.emplace_back(next.key++, "task " + task.name);
    }
    const RawStack stack{.python = append(batch.python_frames, task.stack.frames), .is_task = true};
    batch.updates.push_back({Update::Kind::Stack, kState, tick, key, stack});
  }
  for (const auto& [task, key] : ended) {
    batch.updates.push_back({Update::Kind::End, kState, tick, key});
  }
}

}  // namespace pysample::capture
