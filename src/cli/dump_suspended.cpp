#include "dump_suspended.hpp"

#include <fmt/format.h>

#include "pysample/cpython/suspended.hpp"

namespace pysample::cli {
namespace {

// Enough for some ten million objects, and then for tens of thousands of tasks.
constexpr std::chrono::seconds kSuspendedSearchTime{10};
constexpr std::chrono::seconds kSuspendedReadTime{10};

bool has_loaded(capture::Target& target, std::string_view extension_module) {
  const std::string part = fmt::format("/{}.", extension_module);
  return !target.modules
              ->select(
                  [&](const std::string& path) { return path.find(part) != std::string::npos; })
              .empty();
}

bool runs_asyncio(const analysis::ProcessSnapshot& process) {
  return std::ranges::any_of(process.threads, [](const analysis::ThreadSnapshot& thread) {
    return std::ranges::any_of(thread.frames, [](const profile::Frame& frame) {
      return frame.file.find("/asyncio/") != std::string::npos;
    });
  });
}

reporting::SuspendedStack stack_to_report(const cpython::SuspendedGroup& group) {
  reporting::SuspendedStack stack{
      .is_greenlet = group.kind == cpython::SuspendedGroup::Kind::Greenlet, .names = group.names};
  for (const cpython::PythonFrame& frame : group.frames) {
    stack.frames.push_back({profile::FrameKind::Python, frame.function->name, frame.function->file,
                            "", frame.line, frame.function->first_line});
  }
  std::ranges::reverse(stack.frames);
  for (const cpython::FrameLocals& frame : group.locals)
    stack.variables.push_back(variables_of(frame));
  return stack;
}

}  // namespace

reporting::Variables variables_of(const cpython::FrameLocals& frame) {
  reporting::Variables variables;
  for (const auto& [name, value] : frame.variables) variables.emplace_back(name, value);
  return variables;
}

void add_suspended(bool with_locals, reporting::Dump& dump) {
  SuspendedCollector collector(dump, with_locals);
  for (const reporting::DumpPart& part : parts_of(dump)) {
    for (const analysis::Group& group : part.groups) {
      const auto found =
          capture::inspect(static_cast<pid_t>(group.first->process.pid), {.native = false});
      if (const auto* target = std::get_if<std::shared_ptr<capture::Target>>(&found))
        collector.add(*group.first, **target);
    }
  }
}

SuspendedCollector::SuspendedCollector(reporting::Dump& dump, bool with_locals)
    : dump_(dump), with_locals_(with_locals), start_(std::chrono::steady_clock::now()) {}

void SuspendedCollector::add(const analysis::ProcessSnapshot& process, capture::Target& target) {
  const auto add_warning = [&](std::string_view text) {
    dump_.warnings.push_back(fmt::format("process {}: {}", target.pid, text));
  };
  const cpython::Layout& layout = target.runtime.layout;
  // Some builds have _asyncio inside the interpreter, so the stacks are asked too.
  const bool has_loop = runs_asyncio(process);
  const bool has_greenlets = has_loaded(target, "_greenlet");
  const cpython::SuspendedRequest request{
      .tasks = (has_loop || has_loaded(target, "_asyncio")) && cpython::can_find_tasks(layout),
      .greenlets = has_greenlets && cpython::can_find_greenlets(layout),
      .locals = with_locals_,
      .search_until = start_ + kSuspendedSearchTime,
      .read_until = start_ + kSuspendedSearchTime + kSuspendedReadTime};
  if (has_loop && !request.tasks)
    add_warning("suspended tasks are shown from Python 3.11, and without the GIL from 3.14");
  if (has_greenlets && !request.greenlets)
    add_warning("parked greenlets are shown from Python 3.8, and only in builds with the GIL");
  if (!request.tasks && !request.greenlets) return;

  target.asyncio.search_for_asyncio(*target.modules, *target.runtime.module,
                                    native::ReadFiles::OnThisThread);
  target.asyncio.collect_asyncio(*target.space);
  const cpython::Suspended found = cpython::read_suspended(target.space->memory(), target.runtime,
                                                           target.python, target.asyncio, request);
  for (const cpython::SuspendedGroup& group : found.groups)
    dump_.suspended[&process].push_back(stack_to_report(group));
  if (!found.is_complete) {
    add_warning(
        "some suspended tasks or greenlets may be missing, since not all of the program's objects "
        "could be read");
  }
  if (found.changing > 0) {
    add_warning(fmt::format("left out {} that kept running",
                            found.changing == 1
                                ? "1 task or greenlet"
                                : fmt::format("{} tasks or greenlets", found.changing)));
  }
}

}  // namespace pysample::cli
