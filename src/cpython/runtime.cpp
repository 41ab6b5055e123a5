#include "pysample/cpython/runtime.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "globals.hpp"
#include "pysample/os/memory_copy.hpp"

namespace pysample::cpython {
namespace {

using native::Module;
using Reason = NoRuntime::Reason;

// Bounds how much of a segment's zero-initialised data is searched for the list of interpreters.
constexpr std::size_t kMaxStaticWords = 1 << 17;
// The first page is not mapped, so a smaller word is not a pointer.
constexpr Address kLowestPointer = 4096;
// The table of offsets begins with this cookie.
constexpr std::string_view kOffsetsCookie = "xdebugpy";

struct Version {
  int major = 0;
  int minor = 0;
  std::string text;
};

// A CPython without Py_Version is recognised by the newest symbol that it exports. The file's name
// cannot be used, because programs that embed or freeze Python can have any name.
std::optional<Version> version_of(os::Memory& memory, const Globals& exports) {
  auto address = exports.find("Py_Version");
  // The table of offsets has the version after its cookie.
  if (const Address table = exports.find("_PyRuntime").value_or(0);
      !address && memory.bytes(table, kOffsetsCookie.size()) == kOffsetsCookie) {
    address = table + kOffsetsCookie.size();
  }
  if (address) {
    const auto hex = memory.read<std::array<std::uint8_t, 4>>(*address);
    if (!hex) return std::nullopt;
    const auto [level, micro, minor, major] = *hex;
    return Version{major, minor, fmt::format("{}.{}.{}", major, minor, micro)};
  }
  const std::array<std::pair<const char*, Version>, 7> first_exported{{
      {"Py_NewRef", {3, 10, "3.10"}},
      {"PyFrame_GetCode", {3, 9, "3.9"}},
      {"PyConfig_Clear", {3, 8, "3.8"}},
      {"PyContext_New", {3, 7, "3.7"}},
      {"PyAsyncGen_Type", {3, 6, "3.6"}},
      {"PyString_Type", {2, 0, "2"}},
      {"PyEval_EvalFrameEx", {3, 5, "3.5 or older"}},
  }};
  // An extension module may export a copy of one of these symbols, but has no eval loop.
  if (!exports.find("PyEval_EvalFrameEx")) return std::nullopt;
  for (const auto& [symbol, version] : first_exported) {
    if (!exports.find(symbol)) continue;
    return version.major == 2 && exports.find("PyCapsule_New") ? Version{2, 7, "2.7"} : version;
  }
  return std::nullopt;
}

// Searches the module's static variables for a pointer to an interpreter. An interpreter is
// recognised because its newest thread state points back at it.
Address search_for_interpreter(os::Memory& memory, const Module& module, const Layout& layout) {
  constexpr Offset kInterpreterOfThread = 16;
  os::CachedMemory heap(memory);
  for (const native::Segment& segment : module.segments) {
    if (!segment.writable) continue;
    const Address start = (segment.range.start + segment.initialised_size) & ~Address{7};
    const auto words = memory.array<Address>(
        start, std::min((segment.range.end - start) / sizeof(Address), kMaxStaticWords));
    for (std::size_t index = 0; index < words.size(); ++index) {
      const Address word = words[index];
      if (word < kLowestPointer || word % 8 != 0 || module.segment_at(word) != nullptr) continue;
      const Address thread = heap.pointer(word + layout.interpreter.threads);
      if (thread != 0 && heap.pointer(thread) == 0 &&
          heap.pointer(thread + kInterpreterOfThread) == word) {
        return start + index * sizeof(Address);
      }
    }
  }
  return 0;
}

// Before _PyRuntime, the state was scattered over static variables.
void find_static_state(os::Memory& memory, const os::Files& files, const Globals& exports,
                       Runtime& runtime) {
  const Module& module = *runtime.module;
  const auto file = native::ElfFile::of_module(module, files);
  const auto find_local = [&](const std::string& name) -> Address {
    for (const char* suffix : {"", ".lto_priv.0"}) {
      const auto value = file ? file->find_symbol(name + suffix) : std::nullopt;
      if (value) return module.bias + *value;
    }
    return 0;
  };
  runtime.interpreters = find_local("interp_head");
  if (runtime.interpreters == 0) {
    runtime.interpreters = search_for_interpreter(memory, module, runtime.layout);
  }
  runtime.collecting = find_local("collecting");
  runtime.gil_holder = exports.find("_PyThreadState_Current").value_or(0);
  // Of the interpreter's locks, only the GIL is static.
  runtime.gil = {module.segments.front().range.start, module.segments.back().range.end};
}

std::variant<Runtime, NoRuntime> examine(os::Memory& memory, const os::Files& files,
                                         const Module& module, const Globals& program,
                                         bool has_run) {
  if (module.name.starts_with("libpypy")) return NoRuntime{Reason::Unsupported, "PyPy"};
  const Globals exports(memory, module, files);
  const auto version = version_of(memory, exports);
  if (!version) return NoRuntime{exports.are_hidden() ? Reason::Stripped : Reason::NotPython};

  // A program that refers to a library's variable may hold the copy that is in use.
  const std::array candidates{exports.find("_PyRuntime"), program.find("_PyRuntime")};
  const auto layout = version->major == 3
                          ? layout_of(version->minor, memory, candidates[0].value_or(0))
                          : std::nullopt;
  if (!layout) return NoRuntime{Reason::Unsupported, "Python " + version->text};

  Runtime runtime{*layout, version->text, &module};
  runtime.eval_loop = exports.find("_PyEval_EvalFrameDefault").value_or(0);
  if (layout->runtime.interpreters == kAbsent) find_static_state(memory, files, exports, runtime);
  for (const auto& state : candidates) {
    if (!state || memory.pointer(runtime.interpreters) != 0) continue;
    const auto field = [&](Offset offset) { return offset == kAbsent ? 0 : *state + offset; };
    runtime.interpreters = field(layout->runtime.interpreters);
    runtime.gil_holder = field(layout->runtime.gil_holder);
    runtime.collecting = field(layout->runtime.collecting);
    if (const Address gil = field(layout->runtime.gil)) runtime.gil = {gil, gil + layout->gil_size};
  }
  // Until the loader has relocated the module, its pointers lead nowhere.
  const Address first = memory.pointer(runtime.interpreters);
  if (!has_run && (first == 0 || memory.pointer(first + layout->interpreter.threads) == 0)) {
    return NoRuntime{Reason::Starting, "Python " + version->text};
  }
  return runtime;
}

bool has_loaded_mpi4py(native::ModuleMap& modules) {
  return !modules
              .select([](const std::string& path) {
                return path.find("/mpi4py/MPI.") != std::string::npos;
              })
              .empty();
}

// A library of any name may hold Python. This search of all libraries runs only if the program and
// the libraries with Python's usual names hold none.
void add_other_exporters(os::Memory& memory, native::ModuleMap& modules,
                         std::vector<const Module*>& candidates) {
  for (const Module* module : modules.select([](const std::string&) { return true; })) {
    if (std::ranges::count(candidates, module) == 0 &&
        native::may_export(memory, *module, "_PyEval_EvalFrameDefault")) {
      candidates.push_back(module);
    }
  }
}

}  // namespace

std::optional<Layout> layout_of(int minor, os::Memory& memory, Address runtime) {
  auto layout = offsets_of(minor, memory.read<OffsetTable>(runtime).value_or(OffsetTable()));
  if (layout) layout->opcodes = &opcodes_of(minor);
  return layout;
}

std::variant<Runtime, NoRuntime> find_runtime(os::Memory& memory, native::ModuleMap& modules) {
  const os::Files& files = modules.files();
  const auto programs = modules.select([&](auto& path) { return path == files.executable_path(); });
  const Module none;
  const Globals program(memory, programs.empty() ? none : *programs.front(), files);
  auto candidates = modules.select([&](const std::string& path) {
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    return path == files.executable_path() || name.starts_with("libpython") ||
           name.starts_with("libpypy");
  });

  NoRuntime failure{Reason::NotPython};
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const Module* module = candidates[index];
    auto result = examine(memory, files, *module, program, false);
    // mpi4py calls MPI_Finalize, and may wait there, after Python has been taken down.
    if (const auto* idle = std::get_if<NoRuntime>(&result);
        idle != nullptr && idle->reason == Reason::Starting && has_loaded_mpi4py(modules)) {
      result = examine(memory, files, *module, program, true);
    }
    if (auto* runtime = std::get_if<Runtime>(&result)) {
      std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(runtime->own_modules),
                   [module](const Module* other) {
                     return other == module || other->name.starts_with("python") ||
                            other->name.starts_with("libpython");
                   });
      for (const Module* own : runtime->own_modules) modules.pin(*own);
      return result;
    }
    if (failure.reason == Reason::NotPython) failure = std::get<NoRuntime>(result);
    if (index + 1 == candidates.size()) add_other_exporters(memory, modules, candidates);
  }
  return failure;
}

}  // namespace pysample::cpython
