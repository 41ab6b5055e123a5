#pragma once

#include <map>
#include <span>

#include "pysample/capture/batch.hpp"
#include "pysample/cpython/asyncio_reader.hpp"

namespace pysample::capture {

// Records each suspended asyncio task of one thread as a sleeping thread of its own.
class AsyncioThreads {
 public:
  // Records `tasks` as the suspended tasks from `tick` on. A new task is added as the thread
  // `next`, whose key is then incremented.
  void update(std::span<const cpython::AsyncioTask> tasks, TickNumber tick, Batch::NewThread& next,
              Batch& batch);

 private:
  // The name is part of the key, since a new task often gets the address of the last.
  std::map<std::pair<os::Address, std::string>, ThreadKey> keys_;
};

}  // namespace pysample::capture
