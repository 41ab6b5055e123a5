#pragma once

#include <map>
#include <span>

#include "pysample/capture/batch.hpp"
#include "pysample/cpython/asyncio_reader.hpp"

namespace pysample::capture {

// Records each suspended asyncio task of one thread as a sleeping thread of its own.
class AsyncioThreads {
 public:
  // From `tick` on, these are the tasks. `next` is the thread that a new one would be.
  void update(std::span<const cpython::AsyncioTask> tasks, TickNumber tick, Batch::NewThread& next,
              Batch& batch);

 private:
  // The name is part of the key, since a new task often gets the address of the last.
  std::map<std::pair<os::Address, std::string>, ThreadKey> keys_;
};

}  // namespace pysample::capture
