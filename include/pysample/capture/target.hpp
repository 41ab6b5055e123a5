#pragma once

#include <array>
#include <memory>
#include <unordered_set>
#include <variant>

#include "pysample/capture/batch.hpp"
#include "pysample/capture/named_tasks.hpp"
#include "pysample/cpython/asyncio_reader.hpp"
#include "pysample/native/process_unwinder.hpp"
#include "pysample/profile/model.hpp"

namespace pysample::capture {

// A process that is ready to be sampled. It needs a new Target after exec, and when it starts an
// interpreter other than `runtime`, which is empty if it had none. The capture thread uses every
// member. Other threads use only the const members, the process's files, and the objects that
// captured frames and sightings point at.
class Target {
 public:
  // The random bytes that the kernel gives each new program.
  struct ExecToken {
    using Bytes = std::array<char, 16>;
    os::Address address = 0;
    Bytes bytes{};
  };

  [[nodiscard]] bool runs_same_program(os::Memory& memory) const {
    return memory.read<ExecToken::Bytes>(token.address) == token.bytes;
  }
  [[nodiscard]] bool has_python() const { return runtime.module != nullptr; }
  [[nodiscard]] bool is_interpreter(const native::Module& module) const;

  // Whether the module is Python's own binary, and not a program that links Python in.
  [[nodiscard]] bool is_only_python(const native::Module& module) const {
    return is_interpreter(module) &&
           (module.name.starts_with("python") || module.name.starts_with("libpython"));
  }

  // The module that holds a function's code. Null if there is no code.
  const native::Module* module_at(os::Address function);
  // The package of that module, or else its own name. Empty for Python and its standard library.
  std::string package_at(os::Address function);

  const pid_t pid;
  const pid_t pid_inside;  // In the process's own PID namespace.
  const std::unique_ptr<os::AddressSpace> space;
  const std::unique_ptr<native::ModuleMap> modules;
  const cpython::Runtime runtime;
  const ExecToken token;
  const profile::Process description;
  const bool is_fork = false;  // It has not called exec since it was forked.

  cpython::StackReader python{runtime};
  cpython::AsyncioReader asyncio{runtime.layout, python};
  NamedTasks named_tasks;
  MpiCallReader mpi_calls{runtime.layout};
  std::unique_ptr<const MpiLayer> mpi_layer;        // Null until its table has been found.
  std::shared_ptr<const MemoryTable> memory_table;  // Likewise.
  native::ProcessUnwinder unwinder{
      *modules, [this](const native::Module& module) { return is_interpreter(module); }};
  std::unordered_set<const native::Module*> modules_seen;
  std::array<std::uint64_t, kStackSlots> stack_hashes{};
};

// Why a process cannot be sampled, at least for now.
struct Refusal {
  enum class Reason {
    Gone,
    NoPermission,
    NotPython,    // It may yet load an interpreter, or exec one.
    Starting,     // A supported interpreter that is not initialised yet.
    Stripped,     // An embedded interpreter of unknown version.
    Unsupported,  // `found` names it, such as "Python 2.7" or "PyPy".
  };
  Reason reason;
  std::string found;
};

// What `inspect` does with a process whose interpreter is yet to be loaded or started.
enum class WithoutPython : std::uint8_t { Refuse, Accept };

// Reads the process's memory map and some files, and never stops it. Costs about a millisecond.
std::variant<std::shared_ptr<Target>, Refusal> inspect(
    pid_t pid, const Options& options, WithoutPython without_python = WithoutPython::Refuse);

}  // namespace pysample::capture
