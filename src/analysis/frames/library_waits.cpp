#include "library_waits.hpp"

namespace pysample::analysis {
namespace {

constexpr auto kPythonCode = profile::FrameKind::Python;
constexpr auto kBuiltinCode = profile::FrameKind::Builtin;
constexpr auto kNativeCode = profile::FrameKind::Native;
constexpr Roles kRunsTasks = kPoolWorker | kOtherProcess;
constexpr Roles kStartsChild = kChildStart | kOtherProcess;

constexpr auto kLibraryWaits = std::to_array<LibraryWait>({
    // Where a child process, a pool's worker or an event loop's callback begins.
    {kPythonCode, "/multiprocessing/process.py", "_bootstrap", Wait::None, kStartsChild},
    {kPythonCode, "/multiprocessing/spawn.py", "spawn_main", Wait::None, kStartsChild},
    {kPythonCode, "/resource_tracker.py", "main", Wait::None, kStartsChild},
    {kPythonCode, "/semaphore_tracker.py", "main", Wait::None, kStartsChild},
    {kPythonCode, "/forkserver.py", "main", Wait::None, kStartsChild},
    {kPythonCode, "/multiprocessing/process.py", "run", Wait::None},
    {kPythonCode, "/multiprocessing/pool.py", "worker", Wait::None, kRunsTasks},
    {kPythonCode, "/multiprocessing/pool.py", "mapstar", Wait::None},
    {kPythonCode, "/concurrent/futures/thread.py", "_worker", Wait::None, kRunsTasks},
    {kPythonCode, "/concurrent/futures/thread.py", "run", Wait::None},
    {kPythonCode, "/concurrent/futures/process.py", "_process_worker", Wait::None, kRunsTasks},
    {kPythonCode, "/loky/process_executor.py", "_process_worker", Wait::None, kRunsTasks},
    {kPythonCode, "/distributed/threadpoolexecutor.py", "_worker", Wait::None, kRunsTasks},
    {kPythonCode, "/asyncio/events.py", "_run", Wait::None, kLoopCallback},
    {kPythonCode, "/asyncio/base_events.py", "_run_once", Wait::Events},

    // The loaders of training libraries.
    {kPythonCode, "/torch/utils/data/dataloader.py", "_get_data", Wait::Batch},
    {kPythonCode, "/torch/utils/data/dataloader.py", "_try_get_data", Wait::Batch},
    {kPythonCode, "/data/ops/iterator_ops.py", "_next_internal", Wait::Batch},

    // Queues and pipes.
    {kPythonCode, "/queue.py", "get", Wait::Item},
    {kPythonCode, "/queue.py", "put", Wait::Room},
    {kPythonCode, "/queue.py", "join", Wait::Workers},
    {kBuiltinCode, "", "'get' of '_queue.SimpleQueue'", Wait::Item},
    {kPythonCode, "/queues.py", "get", Wait::Item, kOtherProcess},
    {kPythonCode, "/queues.py", "put", Wait::Room, kOtherProcess},
    {kPythonCode, "/multiprocessing/connection.py", "recv", Wait::Item, kOtherProcess},
    {kPythonCode, "/multiprocessing/connection.py", "recv_bytes", Wait::Item, kOtherProcess},
    {kPythonCode, "/multiprocessing/connection.py", "send", Wait::Room, kOtherProcess},
    {kPythonCode, "/multiprocessing/connection.py", "send_bytes", Wait::Room, kOtherProcess},
    {kPythonCode, "/concurrent/futures/_base.py", "result", Wait::Item},

    // Locks, and the events, conditions, semaphores and barriers that are built from them.
    {kPythonCode, "/threading.py", "wait", Wait::Signal},
    {kPythonCode, "/threading.py", "acquire", Wait::Signal},
    {kPythonCode, "/multiprocessing/synchronize.py", "wait", Wait::Signal},
    {kPythonCode, "/multiprocessing/synchronize.py", "", Wait::Lock},
    {kBuiltinCode, "", "of '_thread.lock'", Wait::Lock},
    {kBuiltinCode, "", "of '_thread.RLock'", Wait::Lock},
    {kBuiltinCode, "", "of '_multiprocessing.SemLock'", Wait::Lock},
    {kNativeCode, "", "PyThread_acquire_lock", Wait::Lock},
    {kNativeCode, "", "_PyMutex_LockTimed", Wait::Lock},

    // Parents, pools and launchers.
    {kPythonCode, "/subprocess.py", "", Wait::Child, kOtherProcess},
    {kBuiltinCode, "", " posix.system>", Wait::Child},
    {kBuiltinCode, "", " posix.wait", Wait::Workers},
    {kPythonCode, "/threading.py", "join", Wait::Workers},
    {kPythonCode, "/threading.py", "_shutdown", Wait::Workers},
    {kPythonCode, "/multiprocessing/", "", Wait::Workers, kOtherProcess},
    {kPythonCode, "/concurrent/futures/", "", Wait::Workers, kOtherProcess},
    {kPythonCode, "/loky/", "", Wait::Workers, kOtherProcess},
    {kPythonCode, "/joblib/parallel.py", "", Wait::Workers, kOtherProcess},
    {kPythonCode, "/dask/local.py", "", Wait::Workers, kOtherProcess},
    {kPythonCode, "/distributed/utils.py", "sync", Wait::Workers},
    {kPythonCode, "/torch/distributed/elastic/", "", Wait::Workers},

    // Other ranks and devices. The threads of mpi4py.futures poll, and sleep in between. gloo's own
    // threads move the data, while the calling thread waits.
    {kPythonCode, "/mpi4py/futures/", "sleep", Wait::None, kRankWait},
    {kPythonCode, "/torch/distributed/distributed_c10d.py", "", Wait::None, kDistributed},
    {kNativeCode, "", "WorkNCCL::wait", Wait::None, kGpuWait | kRankWait},
    {kNativeCode, "", "WorkNCCL::synchronize", Wait::None, kGpuWait | kRankWait},
    {kNativeCode, "", "c10d::Work::wait", Wait::None, kRankWait},
    {kNativeCode, "", "c10d::Reducer::finalize_backward", Wait::None, kRankWait},
    {kNativeCode, "", "::monitoredBarrier", Wait::None, kRankWait},
    {kPythonCode, "/jax/_src/", "block_until_ready", Wait::None, kDeviceWait},
    {kPythonCode, "/jax/_src/", "_value", Wait::None, kDeviceWait},
    {kNativeCode, "", "BlockUntilReady", Wait::None, kDeviceWait},
    {kNativeCode, "", "BlockUntilResultStatusIsReady", Wait::None, kDeviceWait},
});

}  // namespace

const LibraryWait* find_library_wait(const profile::Frame& frame) {
  const std::string_view function = plain_name(frame);
  const auto* row = std::ranges::find_if(kLibraryWaits, [&](const LibraryWait& known) {
    if (known.kind != frame.kind) return false;
    if (frame.kind != kPythonCode) return holds_any(frame.name, {known.name});
    return (known.name.empty() || known.name == function) && holds_any(frame.file, {known.file});
  });
  return row == kLibraryWaits.end() ? nullptr : row;
}

}  // namespace pysample::analysis
