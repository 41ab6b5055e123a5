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

// These compute, or do their I/O through stdio or through loops that expect short counts.
bool is_numerical_library(const native::Module& module) {
  return holds_any(module.path, {"/mpi4py/", "/numpy/", "/scipy/", "/numba/"}) ||
         (module.name.starts_with("lib") &&
          holds_any(module.name, {"libmpi", "blas", "libblis", "liblapack", "libmkl"}));
}

}  // namespace

CodeClassifier::Owner CodeClassifier::owner_of(const native::Module* module) {
  if (module == nullptr) return Owner::Other;
  const auto [entry, is_new] = owners_.try_emplace(module, Owner::Other);
  if (!is_new) return entry->second;
  // A program that links Python in also holds built-ins of its own, which follow no rule.
  const bool is_python = module->is_program ? target_.is_only_python(*module)
                                            : target_.is_interpreter(*module) ||
                                                  holds_any(module->path, {"/lib-dynload/"});
  if (is_python) entry->second = Owner::Python;
  if (is_numerical_library(*module)) entry->second = Owner::Numerical;
  return entry->second;
}

RunningCode CodeClassifier::classify(const cpython::PythonStack& stack,
                                     const cpython::Callee& callee) {
  using Kind = cpython::Callee::Kind;
  if (stack.frames.empty()) return {Code::Foreign};
  if (callee.kind == Kind::None || callee.kind == Kind::Unknown)
    return {stack.holds_gil ? Code::Interpreter : Code::Foreign};

  // An extension's type inherits some of its functions from Python, so any other owner counts more.
  Owner owner = Owner::Python;
  for (const os::Address address : callee.code) {
    if (address == 0) continue;
    owner = std::max(owner, owner_of(target_.module_at(address)));
  }
  Code code = owner == Owner::Numerical ? Code::Numerical : Code::Foreign;
  if (owner == Owner::Python && callee.kind != Kind::Pointer)
    code = stack.holds_gil && !callee.is_getrandom ? Code::Interpreter : Code::System;
  return {code, true, callee.function};
}

bool CodeClassifier::is_numerical(std::span<const native::NativeFrame> frames) {
  Owner outermost = Owner::Other;
  for (const auto& [location, sp] : frames) {
    if (location.function == target_.runtime.eval_loop) break;
    const Owner owner = owner_of(location.module);
    if (owner != Owner::Python && !location.module->is_c_library) outermost = owner;
  }
  return outermost == Owner::Numerical;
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
