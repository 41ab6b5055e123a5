#pragma once

#include <chrono>
#include <vector>

#include "pysample/cpython/callable_cache.hpp"
#include "pysample/cpython/code_cache.hpp"
#include "pysample/cpython/loop_reader.hpp"
#include "pysample/cpython/operand_reader.hpp"
#include "pysample/cpython/thread_states.hpp"

namespace pysample::cpython {

inline constexpr std::size_t kMaxPythonFrames = 20'000;

// Whether the garbage collector calls functions of this name.
inline bool is_finalizer(const std::string& name) {
  return name.ends_with("__del__") || name == "finalize.__call__";
}

struct PythonFrame {
  const PythonFunction* function = nullptr;
  std::uint32_t line = 0;
  // An address within the C frame of the eval loop that runs this Python frame; 0 if the version
  // does not record one.
  Address anchor = 0;

  bool operator==(const PythonFrame&) const = default;
};

// Where a frame lies, and the instruction that it is at, in bytes.
struct FramePlace {
  Address frame = 0;
  Address code = 0;
  std::int64_t instruction = 0;
};

// The innermost frame that is most likely the program's own, and not a library's.
struct ProgramFrame {
  std::array<FramePlace, 4> places{};  // With its nearest callers. Unused places are zero.
  std::size_t index = 0;               // Among the stack's frames.
  bool is_settled = false;

  // Takes each frame of a stack, innermost first.
  void offer(const FramePlace& place, const PythonFunction& function, std::size_t depth);
};

struct SeenOperation {
  profile::Operation operation;
  const profile::CalledName* callee = nullptr;
  // It stays the same during a call, and mostly differs in the next. 0 if it is not known.
  std::uint64_t call_identity = 0;

  [[nodiscard]] bool empty() const { return operation.line == 0; }
  auto operator<=>(const SeenOperation&) const = default;
};

// The objects that a call has been given.
struct CallOperands {
  static constexpr std::size_t kMaxArguments = 8;

  Address definition = 0;  // The PyMethodDef of the compiled method that is called, or 0.
  Address self = 0;
  // False if the arguments are packed, as in f(*args), or are too many.
  bool has_arguments = false;
  std::size_t argument_count = 0;
  std::array<Address, kMaxArguments> arguments{};
  Address keyword_names = 0;  // A tuple that names the last arguments, or 0.
};

// A `while` loop that calls one of mpi4py's methods that only look, such as Test or Iprobe.
struct PollingLoop {
  const char* method = nullptr;  // Null if there is no such loop.
  bool does_nothing_else = false;
};

struct PythonStack {
  std::vector<PythonFrame> frames;  // Innermost first.
  bool too_deep = false;            // Outer frames are missing.
  bool holds_gil = false;           // In a free-threaded build: the thread may run Python code.
  bool collecting = false;
  // Some frame is not marked as executing. That is rare in a consistent stack, and usual in a stack
  // that changed while it was read.
  bool has_idle_frame = false;
  std::int64_t instruction = 0;  // The innermost frame's, in bytes.
  Range gil;
  // The frame that `instruction` belongs to, and its code object. 0 if that is not the innermost.
  Address innermost_frame = 0;
  Address innermost_code = 0;
  // The frames that have called the innermost, nearest first. Unused places are zero.
  std::array<FramePlace, 3> callers{};
  ProgramFrame program;
  // The outermost frames that may be the program's own, in a ring, with their places in `frames`.
  std::array<std::pair<FramePlace, std::size_t>, 6> own_frames{};
  std::size_t own_frame_count = 0;
  Address outermost_frame = 0;
  bool keeps_addresses = false;
  std::vector<Address> addresses;  // Of the frames, if they are kept.
};

// The frames of a thread's last sample. Most outer frames stay at one instruction for a long time.
// Their code objects, which each cost a page to copy, then need not be read again.
class FrameHistory {
 public:
  struct Frame {
    Address address = 0, code = 0, instruction = 0;
    const PythonFunction* function = nullptr;  // Null for a frame that is not shown.
    std::uint32_t line = 0;
    std::int32_t offset = 0;
    std::uint32_t samples = 0;  // How many samples in a row have found the frame unchanged.
  };

  void begin_stack() {
    before_.swap(now_);
    now_.clear();
    next_ = 0;
  }
  // Frames must be asked for innermost first. The result has no samples if the frame is new.
  Frame& follow(Address address, Address code, Address instruction) {
    // Bounds how many frames of the last sample are tried for a match.
    constexpr std::size_t kLookAhead = 16;
    for (std::size_t index = next_; index < std::min(before_.size(), next_ + kLookAhead); ++index) {
      const Frame& old = before_[index];
      if (old.address != address) continue;
      next_ = index + 1;
      if (old.code == code && old.instruction == instruction) return now_.emplace_back(old);
      break;
    }
    return now_.emplace_back(Frame{address, code, instruction});
  }

 private:
  std::vector<Frame> before_, now_;
  std::size_t next_ = 0;
};

// Reads the Python stacks of one process. The thread must not run meanwhile, or the result must be
// checked: half-made changes are caught only where they leave the structures inconsistent.
class StackReader {
 public:
  explicit StackReader(const Runtime& runtime)
      : runtime_(runtime),
        layout_(runtime.layout),
        states_(runtime),
        codes_(runtime.layout),
        callables_(runtime.layout),
        operands_(runtime.layout),
        loops_(runtime.layout) {}

  ThreadStates& states() { return states_; }

  // False if the thread is in the middle of a call or a return. A thread that Python does not know
  // has no frames. `live` serves what is too rarely needed to be worth predicting.
  bool read(os::Memory& memory, os::Memory& live, pid_t tid, PythonStack& stack,
            FrameHistory* history = nullptr);

  // What the innermost frame of `stack` is calling. Ask right after `read`, with the same memory.
  // The answer describes the object in the callable's slot, which is another object in two cases:
  // - A frame stays at a call for a moment after the call has ended, with the result in that slot.
  // - A method object before 3.11, and a functools.partial of one argument from 3.9 to 3.12, put
  //   their first argument in that slot during the call.
  Callee callee(os::Memory& memory, os::Memory& live, const PythonStack& stack);
  // cProfile's name for the callee, if that is a built-in method of a type, and otherwise null.
  // Call this right after `read` too. The name stays valid after retire_functions().
  const std::string* called_method_name(os::Memory& memory, os::Memory& live,
                                        const PythonStack& stack);
  // Call these two right after `read` too. The names stay valid after retire_functions().
  const profile::CalledName* called_name(os::Memory& memory, os::Memory& live,
                                         const PythonStack& stack, const PackageAt& package_at);
  // What the program's frame is doing. Empty if that is plain Python.
  SeenOperation operation(os::Memory& memory, os::Memory& live, const PythonStack& stack,
                          const PackageAt& package_at);
  // How far the outermost `for` loops have come. This is for one thread of the process only.
  void read_loops(os::Memory& memory, os::Memory& live, const PythonStack& stack,
                  std::vector<LoopPosition>& positions);
  // Call these two right after `read` too. A call may drop or replace its operands as it ends, so
  // the objects can be trusted only while the thread lacks the GIL.
  CallOperands operands(os::Memory& memory, os::Memory& live, const PythonStack& stack);
  // A hash of the innermost frames' variables and loops. It cannot change during one call, and
  // mostly differs between two calls at one line.
  std::uint64_t hash_of_loop_state(os::Memory& memory, os::Memory& live, const PythonStack& stack);
  // The loop that the innermost frame is in. It is told by the method's name alone.
  PollingLoop polling_loop(os::Memory& live, const PythonStack& stack);

  // A program that keeps generating code adds PythonFunctions without end. When there are too many,
  // retire them between two reads, and replace every FrameHistory with a new one. Pointers to the
  // old PythonFunctions stay valid until the returned owner is destroyed.
  [[nodiscard]] bool has_too_many_functions() const { return codes_.has_too_many_functions(); }
  [[nodiscard]] std::shared_ptr<void> retire_functions() { return codes_.retire_functions(); }

  // The name of the threading.Thread that `stack` belongs to, or empty. The thread may have run
  // since `stack` was read.
  std::string thread_name(os::Memory& live, pid_t tid, const PythonStack& stack) const;

  // Appends one frame, which need not be running. False if `address` holds no valid frame.
  bool read_frame(os::Memory& memory, Address address, PythonStack& stack);
  // Appends the frame of a parked greenlet and its callers. False if they do not link up.
  bool read_parked(os::Memory& memory, Address frame, PythonStack& stack);
  // The two functions above trust what they know of a code object until this or `read` is called.
  void check_code_again() { codes_.begin_stack(); }

 private:
  enum class Result { Read, Inconsistent, Stale };
  struct Link {
    Address previous = 0;
    bool ends_run = false;
    Address generator_instruction = 0;  // 0 for other frames.
  };

  // A frame's value stack, and the call that the frame is at. `site` is null if it is at none.
  struct FrameCall {
    Address values = 0;
    const CallSite* site = nullptr;
  };

  Result read_states(os::Memory& memory, pid_t tid, PythonStack& stack);
  Result read_state(os::Memory& memory, const ThreadState& state, PythonStack& stack);
  bool read_frames(os::Memory& memory, Address frame, Address cframe, PythonStack& stack);
  std::optional<Link> read_linked_frame(os::Memory& memory, Address address, PythonStack& stack);
  bool decode(os::Memory& memory, std::uint32_t bytecode_copy, bool is_generator,
              FrameHistory::Frame& frame);
  std::optional<FrameCall> innermost_call(os::Memory& memory, os::Memory& live,
                                          const PythonStack& stack);
  Address value_stack(os::Memory& memory, Address frame, const CodeCalls& calls) const;
  [[nodiscard]] Address object_of(Address reference) const;
  void read_call_operands(os::Memory& memory, os::Memory& live, Address values,
                          const CallSite& site, const PackageAt& package_at, SeenOperation& seen);
  void read_operands(os::Memory& memory, Address values, const OperationSite& site,
                     profile::Operation& operation);
  void count_loops(os::Memory& memory, os::Memory& live, const PythonStack& stack,
                   profile::Operation& operation);
  std::uint64_t hash_of_frames(os::Memory& memory, os::Memory& live,
                               std::span<const FramePlace> places);
  const PythonFunction* with_class(os::Memory& memory, Address frame,
                                   const PythonFunction* function);
  bool is_iterator(os::Memory& memory, os::Memory& live, Address object);
  std::optional<Address> called_object(os::Memory& memory, os::Memory& live,
                                       const PythonStack& stack);
  bool has_frames(os::Memory& memory, const ThreadState& state) const;
  bool is_paused(os::Memory& memory, const Link& link) const;
  bool is_collector(os::Memory& memory, const ThreadState& state, bool attached,
                    const PythonStack& stack);

  const Runtime& runtime_;
  const Layout& layout_;
  ThreadStates states_;
  CodeCache codes_;
  CallableCache callables_;
  OperandReader operands_;
  LoopReader loops_;
  std::vector<RunningLoop> running_loops_;
  FrameHistory* history_ = nullptr;  // These two are set during a read.
  os::Memory* code_memory_ = nullptr;
  Address collector_ = 0;  // The thread state that was last seen in a finalizer.
  std::unordered_map<pid_t, std::uint32_t> reads_without_state_;
  std::unordered_map<Address, bool> is_iterator_type_;
};

}  // namespace pysample::cpython
