#include "pysample/cpython/layout.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace pysample::cpython {
namespace {

// Each version is the one before it, with what changed. All are for 64-bit release builds.

Layout python_3_6() {
  Layout layout;
  layout.interpreter = {.next = 0, .threads = 8};
  layout.thread = {.frame = 24, .pthread = 152};
  layout.frame = {.previous = 24,
                  .code = 32,
                  .instruction_index = 120,
                  .state = 132,
                  .executing = 1,
                  .locals = 376,
                  .value_stack = 64};
  layout.code = {.file = 96, .name = 104, .lines = 112, .first_line = 36, .bytecode_object = 40};
  return layout;
}

Layout python_3_7() {
  Layout layout = python_3_6();
  layout.runtime = {
      .interpreters = 24, .gil = 1264, .gil_holder = 1480 + kGilGrowth, .collecting = 632};
  layout.thread.pthread = 176;
  layout.frame.instruction_index = 104;
  layout.frame.state = 116;
  layout.frame.locals = 360;
  return layout;
}

Layout python_3_8() {
  Layout layout = python_3_7();
  layout.runtime = {
      .interpreters = 32, .gil = 1152, .gil_holder = 1368 + kGilGrowth, .collecting = 544};
  layout.code = {.file = 104, .name = 112, .lines = 120, .first_line = 40, .bytecode_object = 48};
  layout.collector_lists_before_flag = 200;
  return layout;
}

Layout python_3_9() {
  Layout layout = python_3_8();
  layout.runtime = {.interpreters = 32, .gil = 352, .gil_holder = 568 + kGilGrowth};
  layout.interpreter.collecting = 816;
  return layout;
}

Layout python_3_10() {
  Layout layout = python_3_9();
  layout.frame.instruction_index = 96;
  layout.frame.index_unit = 2;
  layout.frame.state = 108;
  layout.frame.executing = 0;
  layout.frame.locals = 352;
  layout.line_format = LineFormat::Linetable;
  return layout;
}

Layout python_3_11() {
  Layout layout;
  layout.runtime = {.interpreters = 40, .gil = 360, .gil_holder = 576 + kGilGrowth};
  layout.interpreter = {.next = 0, .threads = 16, .collecting = 848};
  layout.thread = {.cframe = 56, .pthread = 152, .tid = 160};
  layout.cframe = {.frame = 8, .previous = 16};
  layout.frame = {
      .previous = 48, .code = 32, .instruction = 56, .owner = 69, .is_entry = 68, .locals = 72};
  layout.frame.paused_at = {86, 86};
  layout.frame.stack_top = 64;
  layout.frame.in_frame_object = 24;
  layout.coroutine = {.frame = 80,
                      .state = 75,
                      .awaiting = -1,
                      .awaited_below_top = 8,
                      .yield_looks_like_await = true};
  layout.collector_lists_before_flag = 200;
  layout.code = {.file = 112,
                 .name = 128,
                 .lines = 136,
                 .first_line = 72,
                 .first_traceable = 168,
                 .bytecode = 184,
                 .exception_table = 40,
                 .local_count = 76,
                 .names_before_file = {16}};
  layout.object.cached_keys = 872;
  layout.line_format = LineFormat::Locations;
  layout.run_mark = RunMark::EntryFlag;
  layout.attributes = Attributes::ValuesOrDict;
  return layout;
}

Layout python_3_12() {
  Layout layout = python_3_11();
  layout.runtime = {.interpreters = 40};
  layout.interpreter = {.next = 0, .threads = 72, .gil = 384, .collecting = 312};
  layout.thread = {.cframe = 56, .pthread = 136, .tid = 144, .status = 24};
  layout.cframe = {.frame = 0, .previous = 8};
  layout.frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70, .locals = 72};
  layout.frame.paused_at = {150, 150};
  layout.frame.stack_top = 64;
  layout.frame.in_frame_object = 24;
  layout.coroutine.frame = 72;
  layout.coroutine.state = 67;
  layout.code.first_line = 68;
  layout.code.local_count = 72;
  layout.code.serial = 92;
  layout.code.first_traceable = 176;
  layout.code.bytecode = 192;
  layout.object = {.ascii_text = 40,
                   .compact_text = 56,
                   .cached_keys = 880,
                   .range_has_index = false,
                   .int_has_tag = true};
  layout.run_mark = RunMark::EntryFrame;
  layout.attributes = Attributes::TaggedValues;
  return layout;
}

// The table of offsets (_Py_DebugOffsets) is an array of 64-bit words, with a group of words for
// each struct. Each group starts with its struct's size. A TableShape gives the index of each group
// in one version, and the facts that the table leaves out.
struct TableShape {
  int interpreter, thread, frame, code, object, text, gc, coroutine;
  int after_threads;  // Words that came into the interpreter's group after threads_head.
  int after_frame;    // Words that came into the thread's group after current_frame.
  Address tag_bits;
  Offset cached_keys;
  std::int8_t awaiting, executing;
  Offset awaited_below_top;
  std::array<std::uint8_t, 2> paused_at;
};
constexpr int kFirstWithTable = 13;
constexpr std::array<TableShape, 3> kTableShapes{{
    {6, 19, 28, 34, 44, 67, 71, 0, 0, 0, 0, 880, -1, 0, 8, {149, 207}},
    {6, 22, 31, 39, 50, 77, 81, 83, 1, 0, 3, 880, -1, 0, 8, {128, 196}},
    {6, 22, 39, 47, 58, 89, 94, 99, 1, 3, 3, 888, 2, 4, 16, {128, 200}},
}};
constexpr std::uint64_t kLargestOffset = 1 << 20;

std::optional<Layout> from_table(const TableShape& shape, const OffsetTable& words) {
  if (std::memcmp(words.data(), "xdebugpy", 8) != 0) return std::nullopt;
  bool sensible = true;
  const auto at = [&](int group, int field) {
    const std::uint64_t word = words[static_cast<std::size_t>(group) + field];
    sensible = sensible && word < kLargestOffset;
    return static_cast<Offset>(word % kLargestOffset);
  };
  const bool free_threaded = words[2] != 0;
  const bool has_coroutines = shape.coroutine != 0;
  const bool copies_bytecode = free_threaded && has_coroutines;

  Layout layout = python_3_12();
  layout.runtime = {.interpreters = at(3, 2)};
  layout.interpreter = {
      .next = at(shape.interpreter, 2),
      .threads = at(shape.interpreter, 3),
      .gil = at(shape.interpreter, 8 + shape.after_threads),
      .collecting = at(shape.interpreter, 4 + shape.after_threads) + at(shape.gc, 1)};
  layout.thread = {.next = at(shape.thread, 2),
                   .frame = at(shape.thread, 4),
                   .pthread = at(shape.thread, 5 + shape.after_frame),
                   .tid = at(shape.thread, 6 + shape.after_frame),
                   .status = at(shape.thread, 8 + shape.after_frame)};
  layout.frame = {.previous = at(shape.frame, 1),
                  .code = at(shape.frame, 2),
                  .instruction = at(shape.frame, 3),
                  .owner = at(shape.frame, 5),
                  .locals = at(shape.frame, 4),
                  .stack_pointer = has_coroutines ? at(shape.frame, 6) : kAbsent,
                  .stack_top = has_coroutines ? kAbsent : layout.frame.stack_top,
                  .in_frame_object = at(shape.object, 0) + 8,
                  .bytecode_copy = copies_bytecode ? at(shape.frame, 7) : kAbsent,
                  .tag_bits = shape.tag_bits,
                  .paused_at = shape.paused_at};
  layout.code = {.file = at(shape.code, 1),
                 .name = at(shape.code, 3),
                 .lines = at(shape.code, 4),
                 .first_line = at(shape.code, 5),
                 .serial = at(shape.code, 5) + 24,
                 .first_traceable = at(shape.code, 9) - (copies_bytecode ? 24 : 16),
                 .bytecode = at(shape.code, 9),
                 .exception_table = at(shape.code, 5) - 28,
                 .local_count = at(shape.code, 5) + 4,
                 .bytecode_copies = copies_bytecode ? at(shape.code, 10) : kAbsent,
                 .names_before_file = {16}};
  const Offset header = at(shape.object, 0);
  layout.object = {.header = header,
                   .ascii_text = at(shape.text, 3),
                   .compact_text = at(shape.text, 3) + 16,
                   .text_kind_shift = copies_bytecode ? 8 : 2,
                   .cached_keys = shape.cached_keys + header - 16,
                   .managed_dict = free_threaded ? -8 : -24,
                   .tuple_items = header + (has_coroutines ? 16 : 8),
                   .range_has_index = false,
                   .int_has_tag = true};
  layout.coroutine = {
      has_coroutines ? at(shape.coroutine, 2) : layout.coroutine.frame + header - 16,
      has_coroutines ? at(shape.coroutine, 3) : layout.coroutine.state + header - 16,
      shape.awaiting, shape.executing, shape.awaited_below_top};
  layout.collector_lists_before_flag = free_threaded ? 0 : at(shape.gc, 1);
  layout.lists_tasks = has_coroutines;
  layout.gil_size = (free_threaded ? 216 : 208) + kGilGrowth;
  layout.free_threaded = free_threaded;
  layout.attributes = Attributes::InlineValues;
  // A pre-release may order the table differently from the version that it leads to.
  sensible = sensible && at(shape.object, 1) == layout.object.type() &&
             at(shape.text, 1) == layout.object.text_state() &&
             layout.thread.tid == layout.thread.pthread + 8 &&
             layout.code.lines == layout.code.name + 8;
  return sensible ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::optional<Layout> offsets_of(int minor, const OffsetTable& table) {
  if (minor < kOldestMinor || minor > kNewestMinor) return std::nullopt;
  constexpr std::array kFixed{python_3_6,  python_3_7,  python_3_8, python_3_9,
                              python_3_10, python_3_11, python_3_12};
  return minor >= kFirstWithTable ? from_table(kTableShapes[minor - kFirstWithTable], table)
                                  : kFixed[minor - kOldestMinor]();
}

}  // namespace pysample::cpython
