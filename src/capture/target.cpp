#include "pysample/capture/target.hpp"

#include <algorithm>
#include <cerrno>

#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

using Reason = Refusal::Reason;

Refusal refusal_from_errno() {
  return {errno == EACCES || errno == EPERM ? Reason::NoPermission : Reason::Gone};
}

Refusal refusal_from(const cpython::NoRuntime& failure) {
  using Why = cpython::NoRuntime::Reason;
  if (failure.reason == Why::Starting) return {Reason::Starting, failure.found};
  if (failure.reason == Why::Unsupported) return {Reason::Unsupported, failure.found};
  return {failure.reason == Why::Stripped ? Reason::Stripped : Reason::NotPython};
}

profile::Process describe(pid_t pid, const cpython::Runtime& runtime) {
  const pid_t parent = os::process_stat(pid).value_or(os::Stat{}).parent;
  return {static_cast<std::uint32_t>(pid), static_cast<std::uint32_t>(parent), runtime.version,
          os::command_line(pid)};
}

}  // namespace

bool Target::is_interpreter(const native::Module& module) const {
  const auto& own = runtime.own_modules;
  return std::find(own.begin(), own.end(), &module) != own.end();
}

const native::Module* Target::module_at(os::Address function) {
  if (!modules->is_code(function)) modules->refresh();
  return modules->find(function);
}

std::string Target::package_at(os::Address function) {
  const native::Module* module = module_at(function);
  if (module == nullptr || module->kind != native::Module::Kind::Elf || is_interpreter(*module) ||
      module->path.find("/lib-dynload/") != std::string::npos)
    return {};
  const std::string_view package = profile::package_of(module->path);
  return package.empty() ? module->name.substr(0, module->name.find('.')) : std::string(package);
}

std::variant<std::shared_ptr<Target>, Refusal> inspect(pid_t pid, const Options& options,
                                                       WithoutPython without_python) {
  const pid_t thread = os::live_thread(pid);
  const auto stat = os::process_stat(thread);
  if (!stat || stat->state == 'Z' || stat->state == 'X') return Refusal{Reason::Gone};
  // The interpreter that a child of vfork seems to have is its parent's.
  if (stat->is_fork && os::shares_memory(pid, stat->parent)) return Refusal{Reason::NotPython};
  if (!os::open_proc(thread, "auxv")) return refusal_from_errno();

  // The token is read first and last, to prove that the process did not call exec in between.
  os::ProcessMemory memory(pid);
  const os::Address token_address = os::exec_token_address(pid);
  errno = 0;
  const auto token = memory.read<Target::ExecToken::Bytes>(token_address);
  if (!token) return errno == EPERM ? Refusal{Reason::NoPermission} : Refusal{Reason::NotPython};

  auto space = std::make_unique<os::LiveAddressSpace>(pid);
  auto modules = std::make_unique<native::ModuleMap>(*space);
  if (!modules->refresh()) return refusal_from_errno();
  auto found = cpython::find_runtime(memory, *modules);
  if (memory.read<Target::ExecToken::Bytes>(token_address) != token)
    return Refusal{Reason::NotPython};
  if (const auto* failure = std::get_if<cpython::NoRuntime>(&found)) {
    Refusal refusal = refusal_from(*failure);
    const bool may_come = refusal.reason == Reason::NotPython || refusal.reason == Reason::Starting;
    if (!may_come || without_python == WithoutPython::Refuse) return refusal;
    found = cpython::Runtime{};
  }
  const auto& runtime = std::get<cpython::Runtime>(found);
  std::shared_ptr<Target> target(new Target{pid,
                                            os::id_inside_namespace(pid),
                                            std::move(space),
                                            std::move(modules),
                                            runtime,
                                            {token_address, *token},
                                            describe(pid, runtime),
                                            stat->is_fork});
  // The capture thread may not open files, so those that the first sample needs are read now.
  if (options.native) target->modules->find_jit_lists();
  if (options.asyncio && target->has_python())
    target->asyncio.search_for_asyncio(*target->modules, *runtime.module,
                                       native::ReadFiles::OnThisThread);
  return target;
}

}  // namespace pysample::capture
