#include "symbolizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "pysample/native/names.hpp"
#include "stack_notes.hpp"

namespace pysample::recorder {
namespace {

using native::Module;
using profile::Frame;
using profile::FrameId;
using profile::FrameKind;

// A few megabytes for each of the two caches. Names are looked up again after they were dropped.
constexpr std::size_t kMaxNames = 50'000;
constexpr const char* kGeneratedCode = "[generated code]";

// Cython's runtime helpers are hidden, as the interpreter's frames are. CPython's perf trampolines
// are hidden because they repeat the Python frames.
bool is_runtime_helper(const std::string& name) {
  return name.starts_with("__Pyx_") || name.starts_with("py::");
}

}  // namespace

Symbolizer::Symbolizer(const Target& target, Binaries& binaries, profile::RecordingWriter& writer)
    : target_(target),
      binaries_(binaries),
      writer_(writer),
      table_(writer.table()),
      perf_map_(target.modules->files(), target.pid_inside) {}

void Symbolizer::forget_addresses() {
  native_names_.clear();
  python_names_.clear();
  binary_by_module_.clear();
}

const Binary& Symbolizer::binary_of(const Module& module) {
  return *(binary_by_module_[&module] = binaries_.of(target_, module));
}

// Empty for what is not shown.
std::optional<Frame> Symbolizer::describe(const native::Location& location) {
  const Module& module = *location.module;
  Frame frame{.kind = FrameKind::Native, .library = module.name};
  if (module.kind == Module::Kind::Anonymous) {
    frame.name = perf_map_.name_at(location.pc);
    if (frame.name.empty()) frame.name = kGeneratedCode;
    return is_runtime_helper(frame.name) ? std::nullopt : std::optional(frame);
  }

  const Binary& binary = binary_of(module);
  const os::Address pc = location.pc - module.bias;
  const os::Address function = location.function - module.bias;
  if (binary.methods && binary.methods->contains(function)) {
    const cpython::MethodName& method = binary.methods->at(function);
    // Cython's tables leave out the class, which its symbols have.
    const bool symbol_says_more = binary.symbols && method.is_builtin && [&] {
      const std::string symbol = binary.symbols->name_at(function);
      return symbol.find("__pyx_pw_") != std::string::npos &&
             native::readable_name(symbol, module.name).find('.') != std::string::npos;
    }();
    if (!method.is_builtin) frame.name = method.text;
    if (method.is_builtin && !symbol_says_more)
      return Frame{FrameKind::Builtin, method.text, "", module.name};
  }
  if (!binary.symbols) return std::nullopt;

  // In a program that links Python statically, all of Python's global names have its prefix.
  const bool holds_python = target_.is_interpreter(module);
  std::string symbol = binary.symbols->name_at(pc, holds_python);
  if (symbol.empty() && location.function != 0)
    symbol = binary.symbols->name_at(function, holds_python);
  if (holds_python && (symbol.empty() || symbol.starts_with("Py") || symbol.starts_with("_Py"))) {
    return std::nullopt;
  }
  if (auto call = native::mpi_call_name(symbol, module.name)) {
    return Frame{FrameKind::Mpi, std::move(*call), "", module.name};
  }
  if (symbol.find(native::kNumbaLoop) != std::string::npos) {
    frame.name = native::numba_loop_name(module.loop_owner);
  }
  if (frame.name.empty()) frame.name = native::readable_name(symbol, module.name);
  if (frame.name.empty()) {
    // The offset is the function's, so that all its samples get the same frame in every process.
    frame.name =
        location.function != 0 ? fmt::format("{}+{:#x}", module.name, function) : "[unknown]";
  }
  if (is_runtime_helper(frame.name)) return std::nullopt;
  auto [file, line] = binary.symbols->line_at(pc);
  frame.file = std::move(file);
  frame.line = line;
  return frame;
}

// The frames at an instruction whose Cython source is known, innermost first.
std::vector<Frame> Symbolizer::describe_cython(const native::Location& location) {
  const Module& module = *location.module;
  if (module.kind != Module::Kind::Elf) return {};
  native::Symbols* symbols = binary_of(module).symbols.get();
  const os::Address pc = location.pc - module.bias;
  if (symbols == nullptr || symbols->name_at(pc).find("__pyx_") == std::string::npos) return {};
  std::vector<Frame> frames;
  std::string callee;
  for (const native::DebugCall& call : symbols->cython_calls_at(pc, target_.modules->files())) {
    std::string name = native::readable_name(call.function, module.name);
    // A `def` is two C functions with one name, of which the outer one unpacks the arguments.
    const bool is_wrapper =
        !frames.empty() && frames.back().name == name && call.function != callee;
    if (is_wrapper || is_runtime_helper(name)) continue;
    callee = call.function;
    frames.push_back(
        {FrameKind::Native, std::move(name), call.place.file, module.name, call.place.line});
  }
  return frames;
}

// Generated code without a name belongs to the library that has called it. What the interpreter has
// called is the output of CPython's JIT, which is hidden like the rest of the interpreter. `frames`
// begins with the generated frame.
NativeItem Symbolizer::generated_item(std::span<const native::NativeFrame> frames) {
  const native::NativeFrame& own = frames.front();
  const auto caller = std::ranges::find_if(frames, [](const native::NativeFrame& frame) {
    return frame.location.module->kind != Module::Kind::Anonymous;
  });
  if (caller == frames.end()) return {named(own.location).frame, Role::Shown, own.sp};
  const Module& library = *caller->location.module;
  if (target_.is_interpreter(library) && named(caller->location).role != Role::Shown)
    return {0, Role::Hidden, own.sp};
  return {table_.intern({FrameKind::Native, kGeneratedCode, "", library.name}), Role::Shown,
          own.sp};
}

std::optional<FrameId> Symbolizer::mpi_call_at(const Module* module, os::Address function) {
  if (module == nullptr || module->name.find("mpi") == std::string::npos) return std::nullopt;
  const auto frame = describe({module, function, function});
  if (!frame || frame->kind != FrameKind::Mpi) return std::nullopt;
  return table_.intern(*frame);
}

const Symbolizer::Named& Symbolizer::named(const native::Location& location) {
  const auto [entry, is_new] = native_names_.try_emplace({location.module, location.pc});
  Named& named = entry->second;
  if (!is_new) return named;
  named.is_in_mpi_layer = location.module->name == PYSAMPLE_MPI_LAYER_NAME;
  if (named.is_in_mpi_layer || location.module->name == collector::kMemoryLayerName) return named;
  named.mpi_callee = mpi_call_at(location.callee_module, location.callee);
  named.is_in_greenlet_library = location.module->is_greenlet_library();
  if (location.function != 0 && location.function == target_.runtime.eval_loop) {
    named.role = Role::EvalLoop;
    return named;
  }
  std::vector<Frame> frames = describe_cython(location);
  if (frames.empty()) {
    auto frame = describe(location);
    if (!frame) return named;
    frames.push_back(std::move(*frame));
  }
  named.role = location.module->is_c_library ? Role::CLibrary : Role::Shown;
  named.frame = table_.intern(frames.back());
  named.name_hash = std::hash<std::string>()(frames.back().name);
  named.is_generated = frames.back().name == kGeneratedCode;
  frames.pop_back();
  for (const Frame& frame : frames) named.inlined.push_back(table_.intern(frame));
  return named;
}

std::optional<FrameId> Symbolizer::published_frame(const Batch& batch, const RawStack& stack) {
  if (stack.mpi_call.count == 0) return std::nullopt;
  const capture::RawMpiCall& call = batch.mpi_calls[stack.mpi_call.start];
  if (!call.is_in_layer()) return std::nullopt;
  const std::filesystem::path library = call.layer->library();
  return table_.intern(
      {FrameKind::Mpi, call.layer->function_name(call.published.function), "", library.filename()});
}

void Symbolizer::list_native(std::span<const native::NativeFrame> frames,
                             std::optional<FrameId> published) {
  native_.clear();
  if (native_names_.size() > kMaxNames) native_names_.clear();
  std::size_t callee_name = 0;
  os::Address callee_function = 0;
  std::optional<std::size_t> outermost_layer_frame;
  for (const native::NativeFrame& frame : frames) {
    if (frame.is_unknown) {
      native_.push_back({gap(), Role::Shown, frame.sp});
      callee_name = 0;
      continue;
    }
    const Named& name = named(frame.location);
    // An MPI function that ended in a tail call is not on the stack, so its frame is restored from
    // the caller's call instruction.
    if (name.mpi_callee && !native_.empty() && native_.back().frame != *name.mpi_callee) {
      native_.push_back({*name.mpi_callee, Role::Shown, frame.sp});
    }
    // A wrapper with the same name as its callee, as with MPI_Bcast and PMPI_Bcast, is hidden.
    // Recursive calls of one function are kept.
    const bool wraps_callee = name.inlined.empty() && name.name_hash != 0 &&
                              name.name_hash == callee_name &&
                              frame.location.function != callee_function;
    for (const FrameId inlined : name.inlined) native_.push_back({inlined, Role::Shown, frame.sp});
    if (!name.is_generated) {
      native_.push_back({name.frame, wraps_callee ? Role::Hidden : name.role, frame.sp,
                         name.is_in_greenlet_library});
    } else if (name.name_hash != callee_name) {
      // One frame stands for a chain of calls within generated code.
      native_.push_back(generated_item({&frame, frames.data() + frames.size()}));
    }
    callee_name = name.name_hash;
    callee_function = frame.location.function;
    if (name.is_in_mpi_layer) outermost_layer_frame = native_.size() - 1;
  }
  if (!published || !outermost_layer_frame) return;
  // The call takes the place of the layer's wrapper, so that it has the same frame whether the
  // thread is in the layer, in MPI's function, or beyond a tail call of that function.
  const std::string& call = table_.stacks().frames[*published].name;
  for (NativeItem& item : std::span(native_).first(*outermost_layer_frame)) {
    if (item.role == Role::Shown && table_.stacks().frames[item.frame].name == call)
      item.role = Role::Hidden;
  }
  native_[*outermost_layer_frame].frame = *published;
  native_[*outermost_layer_frame].role = Role::Shown;
}

FrameId Symbolizer::python_frame(const cpython::PythonFunction* function, std::uint32_t line) {
  const auto [entry, is_new] = python_names_.try_emplace({function, line});
  if (is_new) {
    entry->second = table_.intern(
        {FrameKind::Python, function->name, function->file, "", line, function->first_line});
  }
  return entry->second;
}

void Symbolizer::list_python(std::span<const cpython::PythonFrame> frames) {
  python_.clear();
  if (python_names_.size() > kMaxNames) python_names_.clear();
  for (const auto& [function, line, anchor] : frames)
    python_.push_back({python_frame(function, line), anchor});
}

FrameId Symbolizer::note(const char* text) { return table_.intern({FrameKind::Marker, text}); }

FrameId Symbolizer::gap() {
  if (!gap_) gap_ = table_.intern({FrameKind::Native, "[native stack cut]"});
  return *gap_;
}

FrameKind Symbolizer::kind_of(FrameId frame) const { return table_.stacks().frames[frame].kind; }

// Native frames often lack the name that the program has called: many functions may share one C
// function, or a tail call has left no frame. If there are none at all, the call may have ended,
// and the object that was read may be its result.
void Symbolizer::add_called(const profile::CalledName& called) {
  const auto caller = std::ranges::find(merged_, FrameKind::Python,
                                        [this](FrameId frame) { return kind_of(frame); });
  if (caller == merged_.begin() || caller == merged_.end()) return;
  // A private module, such as NumPy's _multiarray_umath, does not tell which package it is of.
  const auto tells_name = [&](FrameId id) {
    const Frame& frame = table_.stacks().frames[id];
    if (frame.name.starts_with("<built-in method _") && !called.package.starts_with('_'))
      return false;
    return frame.name == called.name || frame.name.ends_with('.' + called.name) ||
           frame.name.ends_with('.' + called.name + '>');
  };
  if (std::any_of(merged_.begin(), caller, tells_name)) return;
  const std::string name = fmt::format("<built-in method {}.{}>", called.package, called.name);
  merged_.insert(caller, table_.intern({FrameKind::Builtin, name, "", called.package}));
}

void Symbolizer::add_notes(const RawStack& stack) {
  if (stack.waits_for_gil) {
    // The marker replaces the C library's frames of the wait.
    const auto caller = std::find_if(native_.begin(), native_.end(), [](const NativeItem& item) {
      return item.role != Role::CLibrary;
    });
    const auto count = std::min<std::ptrdiff_t>(caller - native_.begin(), std::ssize(merged_));
    merged_.erase(merged_.begin(), merged_.begin() + count);
    merged_.insert(merged_.begin(), note("[waiting for the GIL]"));
  } else if (stack.collecting) {
    const auto finalizer = std::find_if(merged_.rbegin(), merged_.rend(), [this](FrameId frame) {
      return cpython::is_finalizer(table_.stacks().frames[frame].name);
    });
    const auto caller = std::find_if(finalizer.base(), merged_.end(), [this](FrameId frame) {
      return kind_of(frame) == FrameKind::Python || kind_of(frame) == FrameKind::Builtin;
    });
    merged_.insert(caller, note("[garbage collection]"));
  }
  if (stack.is_task) merged_.push_back(note("[suspended task]"));
  if (stack.too_deep) merged_.push_back(note(kTooDeepNote));
  if (stack.unreadable) merged_.push_back(note(kUnreadableNote));
  if (merged_.empty()) merged_.push_back(note(kNoPythonFramesNote));
}

profile::StackId Symbolizer::intern(const Batch& batch, const RawStack& stack) {
  if (stack.is_repeat) return recent_[stack.slot];
  const auto published = published_frame(batch, stack);
  list_native(std::span(batch.native_frames).subspan(stack.native.start, stack.native.count),
              published);
  list_python(std::span(batch.python_frames).subspan(stack.python.start, stack.python.count));
  if (stack.method_name != nullptr && (native_.empty() || native_.front().role == Role::Hidden ||
                                       native_.front().role == Role::EvalLoop)) {
    native_.insert(native_.begin(), {table_.intern({FrameKind::Builtin, *stack.method_name})});
  }
  merge({native_, python_, stack.native_is_cut, gap(), stack.native_is_unread}, merged_);
  if (stack.called != nullptr) add_called(*stack.called);
  // Without native frames, the layer still tells the call.
  if (published && std::ranges::none_of(merged_, [this](FrameId frame) {
        return kind_of(frame) == FrameKind::Mpi;
      })) {
    merged_.insert(std::ranges::find_if(merged_,
                                        [this](FrameId frame) {
                                          return frame == gap() ||
                                                 kind_of(frame) == FrameKind::Python;
                                        }),
                   *published);
  }
  add_notes(stack);

  const auto tasks =
      std::span(batch.task_names).subspan(stack.named_tasks.start, stack.named_tasks.count);
  for (auto name = tasks.rbegin(); name != tasks.rend(); ++name)
    merged_.push_back(table_.intern({FrameKind::Task, **name}));
  std::ranges::reverse(merged_);
  return recent_[stack.slot] = writer_.intern_stack(merged_);
}

}  // namespace pysample::recorder
