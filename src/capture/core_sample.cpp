#include "pysample/capture/core_sample.hpp"

#include <algorithm>

#include "pysample/os/system_calls.hpp"

namespace pysample::capture {
namespace {

// Reads the threads of a core into a batch. Its memory never changes, so nothing is predicted.
class CoreSampler final : private native::PredictedMemory {
 public:
  CoreSampler(const CoreTarget& core, const Options& options, Batch& batch)
      : target_(*core.target),
        file_(core.space->core()),
        has_python_(!core.no_python),
        options_(options),
        batch_(batch),
        memory_(core.space->memory()) {}

  void add(const os::CoreThread& thread) {
    const ThreadKey key = batch_.new_threads.size();
    batch_.new_threads.push_back({key, &target_, thread.tid});
    cpython::PythonStack python{.keeps_addresses = true};
    const RawStack stack = read_stack(thread, python);
    if (options_.on_locals) {
      options_.on_locals(thread.tid,
                         cpython::read_locals(memory_, target_.runtime.layout, python.addresses));
    }
    batch_.thread_names.emplace_back(
        key, thread.tid == target_.pid ? "MainThread"
                                       : target_.python.thread_name(memory_, thread.tid, python));
    const auto& signal = file_.notes().signal;
    const bool sleeps = thread.context.call && !(signal && signal->tid == thread.tid);
    const auto state = sleeps ? profile::ThreadState::Sleeping : profile::ThreadState::Stopped;
    batch_.updates.push_back({Update::Kind::Stack, state, 0, key, stack});
  }

 private:
  os::Memory& memory() override { return memory_; }
  [[nodiscard]] std::uint64_t misses() const override { return 0; }
  bool second_look_finds_same_calls() override { return true; }

  RawStack read_stack(const os::CoreThread& thread, cpython::PythonStack& python) {
    RawStack stack;
    native::NativeStack native;
    if (options_.native) stack.native_is_cut = !unwind(thread.context.registers, native);
    const auto eval_loop = std::ranges::find_if(native.frames, [this](const auto& frame) {
      return has_python_ && frame.location.function == target_.runtime.eval_loop;
    });
    if (has_python_ && !target_.python.read(memory_, memory_, thread.tid, python)) {
      stack.unreadable = true;
      // In a cut core the frames so far are right, and the next one is missing. In a whole core the
      // thread was in the middle of a call, and any of them may be stale.
      if (!file_.is_cut()) python = {.holds_gil = python.holds_gil};
    } else if (python.frames.empty()) {
      // The thread's state may be among what is missing.
      stack.unreadable = file_.is_cut() && (stack.native_is_cut || !options_.native ||
                                            eval_loop != native.frames.end());
    } else if (RawMpiCall call =
                   target_.mpi_calls.read(target_, memory_, memory_, thread.tid, python, {});
               !call.empty()) {
      stack.mpi_call = append(batch_.mpi_calls, {call});
    }
    // The place of the other native frames among a part of the Python frames is not known.
    if (stack.unreadable && !python.frames.empty() && options_.native) {
      native.frames.erase(eval_loop, native.frames.end());
      stack.native_is_cut = true;
    }
    const auto& call = thread.context.call;
    const auto futex = call ? os::futex_address(*call) : std::nullopt;
    stack.waits_for_gil = futex && !python.holds_gil && python.gil.contains(*futex);
    stack.too_deep = python.too_deep;
    stack.holds_gil = python.holds_gil;
    stack.collecting = python.collecting;
    stack.native = append(batch_.native_frames, native.frames);
    stack.python = append(batch_.python_frames, python.frames);
    return stack;
  }

  // True if the stack is whole.
  bool unwind(const os::Registers& registers, native::NativeStack& stack) {
    const auto unwind_from = [&](const os::Registers& start) {
      return native::is_whole(target_.unwinder.unwind(start, {}, &memory_, *this, stack));
    };
    if (target_.modules->is_code(registers.pc)) return unwind_from(registers);
    // A call through a bad pointer crashes where there is no code, before the callee has a frame.
    // Code that a cut core has lost looks the same, so the caller is not looked for in such a core.
    if (!file_.is_cut() && unwind_from(os::registers_before_call(registers, memory_))) return true;
    stack.clear();
    return false;
  }

  Target& target_;
  const os::CoreFile& file_;
  bool has_python_;
  const Options& options_;
  Batch& batch_;
  os::CachedMemory memory_;
};

}  // namespace

CoreTarget open_core(const std::string& path) {
  auto space = std::make_unique<os::CoreAddressSpace>(path);
  CoreTarget core{.space = space.get()};
  const os::CoreNotes& notes = space->core().notes();
  os::StartStrings strings = space->core().start_strings();
  core.environment = std::move(strings.environment);
  if (strings.command.empty()) strings.command = {notes.short_command};

  auto modules = std::make_unique<native::ModuleMap>(*space);
  modules->refresh();
  modules->find_jit_lists();
  const auto found = cpython::find_runtime(space->memory(), *modules);
  if (const auto* failure = std::get_if<cpython::NoRuntime>(&found)) core.no_python = *failure;
  const auto runtime = core.no_python ? cpython::Runtime{} : std::get<cpython::Runtime>(found);
  core.target.reset(new Target{
      .pid = notes.pid,
      .pid_inside = notes.pid,
      .space = std::move(space),
      .modules = std::move(modules),
      .runtime = runtime,
      .token = {},
      .description = {static_cast<std::uint32_t>(notes.pid),
                      static_cast<std::uint32_t>(notes.parent), runtime.version, strings.command}});
  std::unordered_set<pid_t> tids;
  for (const os::CoreThread& thread : notes.threads) tids.insert(thread.tid);
  core.target->python.states().set_live_threads(std::move(tids));
  return core;
}

Batch sample_core(const CoreTarget& core, const Options& options, RecordingId recording,
                  Clock::time_point time) {
  Batch batch;
  batch.new_processes.push_back({core.target, recording});
  std::vector<os::CoreThread> threads = core.space->core().notes().threads;
  std::ranges::sort(threads, {}, [&](const os::CoreThread& thread) {
    return std::pair(thread.tid != core.target->pid, thread.tid);
  });
  CoreSampler sampler(core, options, batch);
  for (const os::CoreThread& thread : threads) sampler.add(thread);
  batch.ticks.push_back({0, time, 0});
  batch.settled_before = 1;
  return batch;
}

}  // namespace pysample::capture
