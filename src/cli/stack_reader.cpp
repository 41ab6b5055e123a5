#include "stack_reader.hpp"

#include "dump_suspended.hpp"

namespace pysample::cli {

StackReader::StackReader(bool with_locals) {
  constexpr std::chrono::milliseconds kInterval{30};
  request.sampling.interval = kInterval;
  request.sampling.gpus = capture::Options::Gpus::Never;
  if (!with_locals) return;
  request.sampling.on_locals = [this](pid_t tid, const std::vector<cpython::FrameLocals>& frames) {
    const std::scoped_lock lock(locals_mutex_);
    auto& kept = locals_[tid];
    kept.clear();
    for (const cpython::FrameLocals& frame : frames)
      kept.emplace_back(frame.function, variables_of(frame));
  };
}

void StackReader::add_locals(analysis::ThreadSnapshot& thread) {
  const std::scoped_lock lock(locals_mutex_);
  const auto& kept = locals_[static_cast<pid_t>(thread.thread.tid)];
  auto next = kept.begin();
  for (std::size_t index = thread.frames.size(); index-- > 0 && next != kept.end();) {
    if (thread.frames[index].kind != profile::FrameKind::Python) continue;
    if (next->first == thread.frames[index].name) thread.variables[index] = next->second;
    ++next;
  }
}

reporting::Dump StackReader::read() {
  reporting::Dump dump;
  for (const auto* recording : update())
    std::ranges::move(recording->snapshots(), std::back_inserter(dump.processes));
  for (analysis::ProcessSnapshot& process : dump.processes) {
    for (analysis::ThreadSnapshot& thread : process.threads) add_locals(thread);
  }
  return dump;
}

}  // namespace pysample::cli
