// Where CPython keeps what, as data. No other file asks which version it is looking at.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>

#include <array>
#include "pysample/cpython/opcodes.hpp"
#include "pysample/os/memory.hpp"

namespace pysample::cpython {

using os::Address;
using os::Range;

inline constexpr int kOldestMinor = 6;
inline constexpr int kNewestMinor = 15;

// A field's place in its struct.
using Offset = std::int32_t;
inline constexpr Offset kAbsent = -1;

enum class LineFormat {
  Lnotab,     // Pairs of bytecode and line steps.
  Linetable,  // The same, with ranges that have no line.
  Locations,  // Entries of varying length, with columns.
};

// How to tell which call of the eval loop, on the C stack, runs a frame.
// The frames that one such call executes are called a "run".
enum class RunMark {
  EveryFrame,  // Each frame has a call of its own, but leaves no trace of where that is.
  EntryFlag,   // A flag marks each call's first frame, and the call keeps a _PyCFrame.
  EntryFrame,  // Each call keeps a frame without code.
};

// Where an instance of a Python class keeps its attributes.
enum class Attributes {
  Dict,          // At the type's tp_dictoffset.
  ValuesOrDict,  // Two pointers before the object.
  TaggedValues,  // One pointer before the object, to either.
  InlineValues,  // After the object, unless a pointer before it gives a dict.
};

// The GIL holds two mutexes, which have 40 bytes each on x86-64 and 48 on aarch64.
inline constexpr Offset kGilGrowth = 2 * (sizeof(pthread_mutex_t) - 40);

struct Layout {
  struct {
    Offset interpreters = kAbsent;
    Offset gil = kAbsent;
    Offset gil_holder = kAbsent;
    Offset collecting = kAbsent;
  } runtime;

  struct {
    Offset next = 0;
    Offset threads = 0;
    Offset gil = kAbsent;  // A pointer.
    Offset collecting = kAbsent;
  } interpreter;

  struct {
    Offset next = 8;
    Offset frame = kAbsent;
    Offset cframe = kAbsent;
    Offset pthread = 0;
    Offset tid = kAbsent;
    Offset status = kAbsent;
  } thread;

  struct {
    Offset frame = 0;
    Offset previous = 0;
  } cframe;

  struct {
    Offset previous = 0;
    Offset code = 0;
    Offset instruction = kAbsent;        // A pointer into the bytecode,
    Offset instruction_index = kAbsent;  // or an int that counts in `index_unit` bytes.
    int index_unit = 1;
    Offset state = kAbsent;  // A byte that equals `executing` once the frame has begun to run.
    std::int8_t executing = 0;
    Offset owner = kAbsent;
    Offset is_entry = kAbsent;
    Offset globals = 24;           // Needed only from 3.12.
    Offset locals = 0;             // The last field.
    Offset value_stack = kAbsent;  // A pointer. Without it, the value stack follows the locals.
    Offset stack_pointer = kAbsent;
    Offset stack_top = kAbsent;  // Without a stack pointer: an int that counts the slots in use.
    Offset in_frame_object = kAbsent;  // Absent if a frame is itself an object.
    Offset bytecode_copy = kAbsent;
    Address tag_bits = 0;                     // The tag bits in the frame's references to objects.
    std::array<std::uint8_t, 2> paused_at{};  // The opcodes that a suspended generator points at.
  } frame;

  struct {
    Offset file = 0;
    Offset name = 0;  // The qualified one, where there is one.
    Offset lines = 0;
    Offset first_line = 0;
    Offset serial = kAbsent;  // co_version: no two code objects share one.
    Offset first_traceable = kAbsent;
    Offset bytecode = kAbsent;         // The instructions themselves,
    Offset bytecode_object = kAbsent;  // or a pointer to a bytes object that holds them.
    Offset exception_table = kAbsent;
    Offset local_count = kAbsent;  // With cells and free variables.
    Offset bytecode_copies = kAbsent;
    // Tuples of the variables' names, in the order of a frame's slots. They lie before `file`.
    std::array<Offset, 3> names_before_file{32, 16, 24};

    [[nodiscard]] Offset stack_size() const { return first_line - (bytecode == kAbsent ? 8 : 4); }
  } code;

  // Offsets that follow from the size of every object's header are computed from it.
  struct Object {
    Offset header = 16;
    Offset ascii_text = 48;
    Offset compact_text = 72;
    int text_kind_shift = 2;
    Offset cached_keys = kAbsent;
    Offset managed_dict = -24;
    Offset tuple_items = 24;
    bool range_has_index = true;  // Otherwise a range's iterator has only the steps that are left.
    bool int_has_tag = false;     // Rather than a signed count of digits.

    [[nodiscard]] Offset type() const { return header - 8; }
    [[nodiscard]] Offset length() const { return header; }
    [[nodiscard]] Offset text_state() const { return header + 16; }
    [[nodiscard]] Offset bytes_data() const { return header + 16; }
    [[nodiscard]] Offset dict_keys() const { return header + 16; }
    [[nodiscard]] Offset type_name() const { return header + 8; }
    [[nodiscard]] Offset type_basic_size() const { return header + 16; }
    [[nodiscard]] Offset type_call() const { return header + 112; }
    [[nodiscard]] Offset type_flags() const { return header + 152; }
    [[nodiscard]] Offset type_base() const { return header + 240; }
    [[nodiscard]] Offset type_dict_offset() const { return header + 272; }
    [[nodiscard]] Offset type_new() const { return header + 296; }
    [[nodiscard]] Offset built_in_self() const { return header + 8; }
    [[nodiscard]] Offset descriptor_method() const { return header + 24; }
    [[nodiscard]] Offset descriptor_slot_function() const { return header + 32; }
  } object;

  // For following a suspended coroutine to the one that it awaits.
  struct {
    Offset frame = kAbsent;
    Offset state = kAbsent;
    std::int8_t awaiting = 0;
    std::int8_t executing = 0;
    Offset awaited_below_top = 0;  // Of the frame's value stack.
    // A plain `yield` has the state `awaiting` too, and only the next instruction differs.
    bool yield_looks_like_await = false;
  } coroutine;

  const OpcodeTable* opcodes = nullptr;
  std::size_t gil_size = 208 + kGilGrowth;
  // The heads of the garbage collector's lists lie within this many bytes before its flag
  // `collecting`. It is 0 if there are no such lists, or they have another form.
  Offset collector_lists_before_flag = 0;
  bool lists_tasks = false;  // Each thread state has a list of its asyncio tasks.
  bool free_threaded = false;
  LineFormat line_format = LineFormat::Lnotab;
  RunMark run_mark = RunMark::EveryFrame;
  Attributes attributes = Attributes::Dict;
};

inline constexpr std::uint32_t kThreadIsAttached = 1U << 4;  // In thread.status.
inline constexpr std::uint8_t kOwnedByGenerator = 1;         // In frame.owner.
inline constexpr std::uint8_t kOwnedByEvalLoop = 3;  // In frame.owner; higher values mean this too.

// Where the pointers begin in a free-threaded build's array of per-thread bytecode copies.
inline constexpr Offset kFirstBytecodeCopy = 8;

// What the word at a str's `text_state` says.
struct TextState {
  TextState(const Layout::Object& shape, std::uint32_t word)
      : character_size(word >> shape.text_kind_shift & 7U),
        is_compact((word >> shape.text_kind_shift & 8U) != 0),
        content_offset(is_compact && (word >> shape.text_kind_shift & 16U) != 0
                           ? shape.ascii_text
                           : shape.compact_text) {}

  [[nodiscard]] bool is_valid() const {
    return character_size == 1 || character_size == 2 || character_size == 4;
  }

  std::uint32_t character_size;
  bool is_compact;
  Offset content_offset;  // Of the characters if the str is compact, or else of a pointer to them.
};

// The start of _PyRuntime. From 3.13 it is a table of offsets.
using OffsetTable = std::array<std::uint64_t, 104>;

// The layout of CPython 3.`minor`, without its opcodes. From 3.13 most of it comes from `table`,
// and the result is empty if that makes no sense. The memory layer calls this within the program,
// so it must need no C++ library.
std::optional<Layout> offsets_of(int minor, const OffsetTable& table);
// The whole layout, with the table at `runtime`.
std::optional<Layout> layout_of(int minor, os::Memory& memory, Address runtime);

}  // namespace pysample::cpython
