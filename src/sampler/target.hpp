#pragma once

#include <array>
#include <memory>
#include <unordered_set>

#include "batch.hpp"
#include "named_tasks.hpp"
#include "pysample/cpython/task_reader.hpp"
#include "pysample/native/process_unwinder.hpp"
#include "pysample/profile/model.hpp"
#include "pysample/sampler/sampler.hpp"

namespace pysample::sampler {

// One program in one process: exec makes it another Target. The sampling thread uses all of it.
// The recording thread uses only what is const here, the files, and what captured frames point at.
class Target {
 public:
  using ExecToken = std::array<char, 16>;

  Target(pid_t id, std::unique_ptr<os::AddressSpace> address_space,
         std::unique_ptr<native::ModuleMap> map, cpython::Runtime found, os::Address token_at,
         const ExecToken& token_then);

  [[nodiscard]] bool runs_same_program(os::Memory& memory) const {
    return memory.read<ExecToken>(token_address) == token;
  }
  [[nodiscard]] bool is_interpreter(const native::Module& module) const;

  // Rather than a program that links Python in.
  [[nodiscard]] bool is_only_python(const native::Module& module) const {
    return is_interpreter(module) &&
           (module.name.starts_with("python") || module.name.starts_with("libpython"));
  }

  const pid_t pid;
  const pid_t pid_inside;  // As the process knows itself.
  const std::unique_ptr<os::AddressSpace> space;
  const std::unique_ptr<native::ModuleMap> modules;
  const cpython::Runtime runtime;
  const profile::Process description;
  const os::Address token_address;
  const ExecToken token;

  cpython::StackReader python{runtime};
  cpython::TaskReader tasks{runtime.layout, python};
  NamedTasks named_tasks;
  native::ProcessUnwinder unwinder{
      *modules, [this](const native::Module& module) { return is_interpreter(module); }};
  std::unordered_set<const native::Module*> modules_seen;
  std::vector<std::shared_ptr<void>> retired_modules;  // Batches may still point at them.
  std::array<std::uint64_t, kStackSlots> stack_hashes{};
};

}  // namespace pysample::sampler
