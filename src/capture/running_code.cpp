#include "running_code.hpp"

#include <algorithm>

namespace pysample::capture {
namespace {

// Only instructions that call foreign code or make system calls have a history. A large program has
// a few thousand.
constexpr std::size_t kMaxHistories = 20'000;

bool holds_any(const std::string& text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](auto part) { return text.find(part) != std::string::npos; });
}

// The folder must lie directly in site-packages or dist-packages, since an environment or a project
// may have the same name as the package.
bool is_in_package(const native::Module& module, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    return holds_any(module.path, {"-packages/" + std::string(name) + "/"});
  });
}

bool is_library(const native::Module& module, std::initializer_list<std::string_view> names) {
  return module.name.starts_with("lib") && holds_any(module.name, names);
}

}  // namespace

CodeClassifier::Owner CodeClassifier::owner_of(const native::Module* module) {
  if (module == nullptr) return Owner::Other;
  const auto [entry, is_new] = owners_.try_emplace(module, Owner::Other);
  if (!is_new) return entry->second;
  // A program that links Python in has built-ins of its own, which may make any system call.
  const bool is_python = module->is_program ? target_.is_only_python(*module)
                                            : target_.is_interpreter(*module) ||
                                                  holds_any(module->path, {"/lib-dynload/"});
  if (is_python) {
    entry->second = Owner::Python;
  } else if (is_in_package(*module, {"mpi4py"}) ||
             is_library(*module, {"libmpi.", "libmpi_", "libmpich"})) {
    entry->second = Owner::Mpi;
  } else if (is_in_package(*module, {"numpy", "scipy", "numba"}) ||
             is_library(*module, {"blas", "libblis", "liblapack", "libmkl"})) {
    entry->second = Owner::Numerical;
  }
  return entry->second;
}

RunningCode CodeClassifier::classify(const cpython::PythonStack& stack,
                                     const cpython::Callee& callee) {
  using Kind = cpython::Callee::Kind;
  if (stack.frames.empty()) return {Code::Foreign};
  if (callee.kind == Kind::None || callee.kind == Kind::Unknown)
    return {stack.holds_gil ? Code::Interpreter : Code::Foreign};

  // An extension's type inherits some of its functions from Python, so any other owner takes
  // precedence over Python.
  Owner owner = Owner::Python;
  for (const os::Address address : callee.code) {
    if (address == 0) continue;
    owner = std::max(owner, owner_of(target_.module_at(address)));
  }
  Code code = Code::Foreign;
  if (owner == Owner::Mpi) code = Code::Mpi;
  if (owner == Owner::Numerical) code = Code::Numerical;
  if (owner == Owner::Python && callee.kind != Kind::Pointer)
    code = stack.holds_gil && !callee.is_getrandom ? Code::Interpreter : Code::System;
  return {code, true, callee.function};
}

bool CodeClassifier::is_numerical(std::span<const native::NativeFrame> frames) {
  // In a thread without an eval loop, the outermost frame outside the C library decides. If that
  // frame is Python's own, the thread may go on to call anything.
  Owner outermost = Owner::Other, outermost_but_python = Owner::Other;
  const auto computes = [](Owner owner) {
    return owner == Owner::Numerical || owner == Owner::Mpi;
  };
  for (const auto& [location, sp, is_unknown] : frames) {
    if (location.function == target_.runtime.eval_loop) return computes(outermost_but_python);
    if (location.module->is_c_library) continue;
    outermost = owner_of(location.module);
    if (outermost != Owner::Python) outermost_but_python = outermost;
  }
  return computes(outermost);
}

CodeHistory CodeClassifier::history(const cpython::PythonStack& stack) const {
  const auto found = histories_.find({stack.frames.front().function, stack.instruction});
  return found == histories_.end() ? CodeHistory() : found->second;
}

void CodeClassifier::set_history(const cpython::PythonStack& stack, const CodeHistory& history) {
  if (histories_.size() >= kMaxHistories) histories_.clear();
  histories_[{stack.frames.front().function, stack.instruction}] = history;
}

void CodeClassifier::forget_all() {
  owners_.clear();
  histories_.clear();
}

}  // namespace pysample::capture
