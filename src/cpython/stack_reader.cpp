#include "pysample/cpython/stack_reader.hpp"

#include <algorithm>
#include <bit>

#include "pysample/cpython/objects.hpp"
#include "pysample/os/memory_copy.hpp"
#include "remote_struct.hpp"

namespace pysample::cpython {
namespace {

// Bounds the size of `reads_without_state_`.
constexpr std::size_t kMaxCountedThreads = 10'000;
// A _PyCFrame within this distance of a thread state's start is taken to be part of the state.
constexpr Address kMaxStateBytes = 1024;
// A frame that was unchanged for this many samples is reused without reading its code object.
constexpr std::uint32_t kTrustedAfter = 4;

// The fields of a thread state. Empty if the state no longer belongs to the same thread.
std::optional<RemoteStruct> read_if_owned(os::Memory& memory, const Layout& layout,
                                          const ThreadState& state) {
  const auto& shape = layout.thread;
  std::optional<RemoteStruct> fields(std::in_place, memory, state.address, 0,
                                     shape.pthread + 2 * sizeof(Address));
  if (fields->pointer(shape.pthread) != state.pthread ||
      fields->get<pid_t>(shape.tid) != state.stated_tid) {
    fields.reset();
  }
  return fields;
}

Address innermost_frame(os::Memory& memory, const Layout& layout, const RemoteStruct& state) {
  const Address cframe = state.pointer(layout.thread.cframe);
  return cframe != 0 ? memory.pointer(cframe + layout.cframe.frame)
                     : state.pointer(layout.thread.frame);
}

}  // namespace

bool StackReader::read(os::Memory& memory, os::Memory& live, pid_t tid, PythonStack& stack,
                       FrameHistory* history) {
  codes_.begin_stack();
  history_ = history;
  // The rare full check reads code objects from the live process, so that their pages are not added
  // to the pages that are copied for every sample.
  os::CachedMemory unpredicted(live);
  code_memory_ = codes_.is_checking_all() ? &unpredicted : nullptr;
  // A thread that enters another interpreter gets a second state, and its first stays as it was.
  if (states_.has_new_interpreter(memory) ||
      (states_.interpreter_count() > 1 && states_.has_new_state(memory))) {
    states_.walk(live);
  }
  Result result = read_states(memory, tid, stack);
  if (result == Result::Read && stack.frames.empty()) {
    // A new thread fills in a state that is already in the list, so the list's head does not show
    // the change. Most threads without frames never get any, so the list is walked again only when
    // the number of such reads reaches a power of two.
    if (reads_without_state_.size() > kMaxCountedThreads) reads_without_state_.clear();
    if (std::has_single_bit(++reads_without_state_[tid]) || states_.has_new_state(memory)) {
      result = Result::Stale;
    }
  }
  if (result == Result::Stale) {
    states_.walk(live);
    result = read_states(memory, tid, stack);
  }
  history_ = nullptr;
  code_memory_ = nullptr;
  return result == Result::Read;
}

StackReader::Result StackReader::read_states(os::Memory& memory, pid_t tid, PythonStack& stack) {
  if (history_ != nullptr) history_->begin_stack();
  stack.frames.clear();
  stack.addresses.clear();
  stack.callers = {};
  stack.program = {};
  stack.own_frame_count = 0;
  stack.has_idle_frame = stack.too_deep = stack.holds_gil = stack.collecting = false;
  stack.gil = runtime_.gil;
  const auto states = states_.of(tid);
  for (auto state = states.rbegin(); state != states.rend(); ++state) {
    if (const Result result = read_state(memory, *state, stack); result != Result::Read) {
      return result;
    }
  }
  if (states.size() > 1 && !stack.frames.empty()) {
    const PythonFrame first_read = stack.frames.front();
    std::stable_sort(
        stack.frames.begin(), stack.frames.end(),
        [](const auto& inner, const auto& outer) { return inner.anchor < outer.anchor; });
    stack.program = {};
    stack.own_frame_count = 0;
    if (stack.frames.front() != first_read) stack.innermost_frame = stack.innermost_code = 0;
  }
  return Result::Read;
}

StackReader::Result StackReader::read_state(os::Memory& memory, const ThreadState& state,
                                            PythonStack& stack) {
  const auto& shape = layout_.thread;
  const auto owned = read_if_owned(memory, layout_, state);
  if (!owned) return Result::Stale;
  const RemoteStruct& fields = *owned;

  const bool attached = shape.status != kAbsent
                            ? (fields.get<std::uint32_t>(shape.status) & kThreadIsAttached) != 0
                            : memory.pointer(runtime_.gil_holder) == state.address;
  if (attached) {
    stack.holds_gil = true;
  } else if (layout_.interpreter.gil != kAbsent && stack.frames.empty()) {
    const Address gil = memory.pointer(state.interpreter + layout_.interpreter.gil);
    stack.gil = {gil, gil + layout_.gil_size};
  }

  const Address cframe = fields.pointer(shape.cframe);
  const Address frame = innermost_frame(memory, layout_, fields);
  // Only the _PyCFrame inside the state has no frame. Any other is linked in but not yet filled.
  if (frame == 0 && cframe != 0 && cframe - state.address > kMaxStateBytes)
    return Result::Inconsistent;
  if (!read_frames(memory, frame, cframe, stack)) return Result::Inconsistent;
  if (is_collector(memory, state, attached, stack)) stack.collecting = true;
  return Result::Read;
}

// The `collecting` flag belongs to the whole interpreter, and stays set while a finalizer lets
// other threads run. So the flag alone does not tell which thread is collecting garbage.
bool StackReader::is_collector(os::Memory& memory, const ThreadState& state, bool attached,
                               const PythonStack& stack) {
  const Offset offset = layout_.interpreter.collecting;
  const Address flag = offset != kAbsent ? state.interpreter + offset : runtime_.collecting;
  if (flag == 0 || memory.read<std::int32_t>(flag).value_or(0) == 0) {
    collector_ = 0;
    return false;
  }
  if (std::ranges::any_of(stack.frames, [](const PythonFrame& frame) {
        return is_finalizer(frame.function->name);
      })) {
    collector_ = state.address;
  } else if (collector_ == state.address) {
    collector_ = 0;
  }
  if (!attached || collector_ != 0) return attached && collector_ == state.address;
  // Without a GIL, only the collector runs while it has stopped the world.
  return !layout_.free_threaded || !states_.is_another_attached(memory, state.address);
}

bool StackReader::is_paused(os::Memory& memory, const Link& link) const {
  return link.generator_instruction != 0 &&
         std::ranges::count(layout_.frame.paused_at,
                            memory.read<std::uint8_t>(link.generator_instruction)) > 0;
}

// A run is the frames that one call of the eval loop executes. The chain of frames is consistent if
// its last frame ends a run, and each run ends where its _PyCFrame says.
bool StackReader::read_frames(os::Memory& memory, Address frame, Address cframe,
                              PythonStack& stack) {
  std::size_t run_start = stack.frames.size();
  bool run_is_open = false;
  // Twice the limit leaves room for the frames that are not shown.
  for (std::size_t steps = 0; frame != 0; ++steps) {
    if (steps == 2 * kMaxPythonFrames + 2) return false;
    if (stack.frames.size() >= kMaxPythonFrames) {
      stack.too_deep = true;
      for (; run_start < stack.frames.size(); ++run_start) stack.frames[run_start].anchor = cframe;
      return true;
    }
    const auto link = read_linked_frame(memory, frame, stack);
    if (!link) return false;
    const auto outer_run_follows = [&] {
      const Address outer = memory.pointer(cframe + layout_.cframe.previous);
      return memory.read<Address>(outer + layout_.cframe.frame) == link->previous;
    };
    // throw() links in the generators that it passes through, though no eval loop runs them.
    if (run_start + 1 == stack.frames.size() && is_paused(memory, *link) &&
        (link->ends_run ? !outer_run_follows() : run_start > 0)) {
      stack.frames.back().anchor = run_start > 0 ? stack.frames[run_start - 1].anchor : cframe;
      ++run_start;
      frame = link->previous;
      continue;
    }
    run_is_open = !link->ends_run;
    if (link->ends_run && layout_.run_mark != RunMark::EveryFrame) {
      const Address anchor = layout_.run_mark == RunMark::EntryFrame ? frame : cframe;
      for (; run_start < stack.frames.size(); ++run_start) stack.frames[run_start].anchor = anchor;
      if (layout_.thread.cframe != kAbsent) {
        if (!outer_run_follows()) return false;
        cframe = memory.pointer(cframe + layout_.cframe.previous);
      }
    }
    frame = link->previous;
  }
  // A _PyCFrame that is linked in before it is filled looks like the bottom of the stack.
  const Address outer = cframe != 0 ? memory.pointer(cframe + layout_.cframe.previous) : 0;
  return !run_is_open && (outer == 0 || memory.pointer(outer + layout_.cframe.frame) == 0);
}

std::optional<StackReader::Link> StackReader::read_linked_frame(os::Memory& memory, Address address,
                                                                PythonStack& stack) {
  const auto& shape = layout_.frame;
  const bool has_pointer = shape.instruction != kAbsent;
  const RemoteStruct frame(memory, address, 0, has_pointer ? shape.locals : shape.state + 1);
  if (!frame) return std::nullopt;
  const auto owner = frame.get<std::uint8_t>(shape.owner);
  const Address previous = frame.pointer(shape.previous);
  if (layout_.run_mark == RunMark::EntryFrame && owner >= kOwnedByEvalLoop) {
    return Link{previous, true};
  }
  Link link{previous, layout_.run_mark == RunMark::EveryFrame ||
                          frame.get<std::uint8_t>(shape.is_entry) != 0};

  if (frame.get<std::int8_t>(shape.state) != shape.executing) stack.has_idle_frame = true;
  const Address code = frame.pointer(shape.code) & ~shape.tag_bits;
  const Address instruction = has_pointer ? frame.pointer(shape.instruction)
                                          : frame.get<std::uint32_t>(shape.instruction_index);
  FrameHistory::Frame single{address, code, instruction};
  FrameHistory::Frame& known =
      history_ != nullptr ? history_->follow(address, code, instruction) : single;
  const bool is_trusted = known.samples >= kTrustedAfter && !codes_.is_checking_all();
  if (!is_trusted && !decode(memory, frame.get<std::uint32_t>(shape.bytecode_copy),
                             owner == kOwnedByGenerator, known)) {
    known.samples = 0;
    return std::nullopt;
  }
  if (owner == kOwnedByGenerator) link.generator_instruction = instruction;
  if (known.function == nullptr) return link;
  if (stack.frames.empty()) {
    stack.instruction = known.offset;
    stack.innermost_frame = address;
    stack.innermost_code = code;
  } else if (stack.frames.size() <= stack.callers.size()) {
    stack.callers[stack.frames.size() - 1] = {address, code, known.offset};
  }
  stack.program.offer({address, code, known.offset}, *known.function, stack.frames.size());
  if (known.function->origin <= profile::Origin::OtherPackage)
    stack.own_frames.at(stack.own_frame_count++ % stack.own_frames.size()) = {
        {address, code, known.offset}, stack.frames.size()};
  stack.frames.push_back({known.function, known.line});
  stack.outermost_frame = address;
  if (stack.keeps_addresses) stack.addresses.push_back(address);
  return link;
}

// The methods that are generated for all dataclasses have the same names and lines. The class of
// their first argument tells them apart.
const PythonFunction* StackReader::with_class(os::Memory& memory, Address frame,
                                              const PythonFunction* function) {
  const Address self = object_of(memory.pointer(frame + layout_.frame.locals));
  const std::string_view method =
      std::string_view(function->name).substr(function->name.rfind('.') + 1);
  const Address type = method == "__new__" ? self : memory.pointer(self + layout_.object.type());
  const std::string name = name_of_type(memory, layout_, type);
  if (name.empty()) return function;
  return codes_.add({name + '.' + std::string(method), function->file, function->first_line});
}

bool StackReader::decode(os::Memory& memory, std::uint32_t bytecode_copy, bool is_generator,
                         FrameHistory::Frame& frame) {
  const Code* code = codes_.find(code_memory_ != nullptr ? *code_memory_ : memory, frame.code);
  if (code == nullptr) return false;
  const PythonFunction* function = code->function;
  std::int64_t offset =
      std::int64_t{static_cast<std::int32_t>(frame.instruction)} * layout_.frame.index_unit;
  if (layout_.frame.instruction != kAbsent) {
    const Address bytecode = bytecode_copy == 0
                                 ? frame.code + layout_.code.bytecode
                                 : memory.pointer(code->bytecode_copies + kFirstBytecodeCopy +
                                                  bytecode_copy * sizeof(Address));
    offset = static_cast<std::int64_t>(frame.instruction - bytecode);
    // A frame that has not begun points just before its first instruction.
    if (offset < -2 || offset > static_cast<std::int64_t>(code->bytecode_size)) return false;
    // Python's tracebacks also omit a frame that is still being set up. Some of the interpreter's
    // helper frames never get past that stage.
    if (!is_generator && offset < static_cast<std::int64_t>(code->first_traceable))
      function = nullptr;
  }
  if (function != nullptr && code->is_generated_method)
    function = with_class(memory, frame.address, function);
  frame.samples = function == frame.function && code->is_lasting ? frame.samples + 1 : 0;
  frame.function = function;
  frame.offset = static_cast<std::int32_t>(offset);
  frame.line = offset < 0 ? code->function->first_line
                          : code->lines.line_at(static_cast<std::uint32_t>(offset));
  return true;
}

void StackReader::read_loops(os::Memory& memory, os::Memory& live, const PythonStack& stack,
                             std::vector<LoopPosition>& positions) {
  constexpr std::size_t kMaxLoops = 3;
  running_loops_.clear();
  const std::size_t count = stack.own_frame_count, ring = stack.own_frames.size();
  for (std::size_t inward = 0; inward < std::min(count, ring) && running_loops_.size() < kMaxLoops;
       ++inward) {
    const auto& [place, index] = stack.own_frames.at((count - 1 - inward) % ring);
    const CodeCalls* calls = codes_.find_calls(live, place.code);
    if (calls == nullptr) continue;
    for (std::size_t id = 0; id < calls->sites.for_loops().size(); ++id) {
      const ForLoop& loop = calls->sites.for_loops()[id];
      if (place.instruction < loop.start || running_loops_.size() == kMaxLoops) break;
      if (place.instruction >= loop.end) continue;
      running_loops_.push_back(
          {stack.frames[index].function, calls->loop_lines[id], place.frame, place.code,
           value_stack(memory, place.frame, *calls) + loop.slot * sizeof(Address), &loop});
    }
  }
  loops_.read(memory, live, running_loops_, positions);
}

bool StackReader::read_frame(os::Memory& memory, Address address, PythonStack& stack) {
  return read_linked_frame(memory, address, stack).has_value();
}

// A greenlet's C stack is moved away when it parks, so greenlet first unlinks the frames on it. If
// one of those is reached, the greenlet is running again.
bool StackReader::read_parked(os::Memory& memory, Address frame, PythonStack& stack) {
  for (std::size_t steps = 0; frame != 0; ++steps) {
    const auto link = read_linked_frame(memory, frame, stack);
    if (!link || steps == kMaxPythonFrames) return false;
    if (link->ends_run && layout_.run_mark == RunMark::EntryFrame) return false;
    frame = link->previous;
  }
  return true;
}

bool StackReader::has_frames(os::Memory& memory, const ThreadState& state) const {
  const auto fields = read_if_owned(memory, layout_, state);
  return fields && innermost_frame(memory, layout_, *fields) != 0;
}

std::string StackReader::thread_name(os::Memory& live, pid_t tid, const PythonStack& stack) const {
  if (stack.frames.empty()) return {};
  const PythonFunction& outermost = *stack.frames.back().function;
  if (!outermost.name.ends_with("_bootstrap") || !outermost.file.ends_with("threading.py"))
    return {};
  os::CachedMemory memory(live);
  const Address self =
      memory.pointer(stack.outermost_frame + layout_.frame.locals) & ~layout_.frame.tag_bits;
  const auto name = read_str(memory, layout_, instance_attribute(memory, layout_, self, "_name"));
  // If the thread has returned from its outermost frame, a newer thread may have reused the frame's
  // memory. So the name counts only while the thread still has frames.
  const auto is_in_use = [&](const ThreadState& state) { return has_frames(live, state); };
  return name && std::ranges::any_of(states_.of(tid), is_in_use) ? *name : "";
}

}  // namespace pysample::cpython
