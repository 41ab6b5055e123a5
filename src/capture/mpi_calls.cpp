#include "pysample/capture/mpi_calls.hpp"

#include "pysample/capture/target.hpp"
#include "pysample/native/exports.hpp"
#include "pysample/native/names.hpp"

namespace pysample::capture {
namespace {

// Bounds the size of `is_of_mpi4py_`.
constexpr std::size_t kMaxKnownFunctions = 8192;

bool is_mpi4py(const std::string& path) { return path.find("/mpi4py/MPI.") != std::string::npos; }

os::Address open_mpi_world(Target& target, os::Memory& live) {
  constexpr std::string_view kName = "ompi_mpi_comm_world";
  const auto is_mpi = [](const std::string& path) {
    return native::is_mpi_library(std::string_view(path).substr(path.rfind('/') + 1));
  };
  for (const native::Module* module : target.modules->select(is_mpi)) {
    if (!native::may_export(live, *module, kName)) continue;
    if (const auto address = native::Exports(live, *module).find(kName)) return *address;
  }
  return 0;
}

}  // namespace

bool MpiCallReader::is_of_mpi4py(Target& target, os::Memory& live, os::Address function) {
  if (is_of_mpi4py_.size() > kMaxKnownFunctions) is_of_mpi4py_.clear();
  const auto [entry, is_new] = is_of_mpi4py_.try_emplace(function);
  if (!is_new) return entry->second;
  const native::Module* module = target.module_at(function);
  entry->second = module != nullptr && is_mpi4py(module->path);
  if (entry->second && !std::exchange(has_looked_for_open_mpi_, true))
    mpi4py_.set_open_mpi_world(open_mpi_world(target, live));
  return entry->second;
}

bool MpiCallReader::has_mpi4py(Target& target) {
  return has_mpi4py_ = has_mpi4py_ || !target.modules->select(is_mpi4py).empty();
}

RawMpiCall MpiCallReader::read(Target& target, os::Memory& memory, os::Memory& live,
                               pid_t tid_inside, const cpython::PythonStack& stack,
                               const MpiCurrentCall& before) {
  RawMpiCall call;
  const cpython::Callee callee = target.python.callee(memory, live, stack);
  if (callee.kind == cpython::Callee::Kind::Compiled && callee.function != 0 &&
      is_of_mpi4py(target, live, callee.function)) {
    call.operands =
        mpi4py_.read(memory, live, target.python.operands(memory, live, stack), !stack.holds_gil);
    if (!target.mpi_layer) call.identity = target.python.hash_of_loop_state(memory, live, stack);
  }
  call.loop = target.python.polling_loop(live, stack);
  if (call.loop.method != nullptr && !has_mpi4py(target)) call.loop = {};
  const bool polls = call.loop.method != nullptr;
  if (target.mpi_layer) {
    const std::uint64_t stamp = target.mpi_layer->stamp_of(tid_inside);
    call.identity = stamp / kMpiStampStep;
    // A thread that could not be held may have left the call while its stack was copied.
    if (stamp == before.stamp && (polls || stamp % kMpiStampStep != kMpiOutside)) {
      call.layer = target.mpi_layer.get();
      call.published = before;
    }
  }
  // All the looks of one loop are one wait.
  if (polls && (call.loop.does_nothing_else || !stack.holds_gil) &&
      (call.operands.method == nullptr || call.operands.method->ends_with(call.loop.method))) {
    call.identity = 0;
  }
  return call;
}

}  // namespace pysample::capture
