#include "pysample/recorder/merge.hpp"

#include <algorithm>

namespace pysample::recorder {
namespace {

bool is_eval_loop(const NativeItem& item) { return item.role == Role::EvalLoop; }
bool is_visible(const NativeItem& item) {
  return item.role == Role::Shown || item.role == Role::CLibrary;
}

// The number of frames, leaving out _start or clone and the C library's frames between those and
// the thread's own code.
std::size_t count_without_start(std::span<const NativeItem> native) {
  std::size_t count = native.size() > 1 ? native.size() - 1 : native.size();
  while (count > 1 && native[count - 1].role == Role::CLibrary) --count;
  return count;
}

// Greenlets take turns on their thread's stack. So the frames outside the greenlet library's are
// those of whichever greenlet used that memory last, and this leaves them out. If Python code runs
// inside the library's frame, that frame is the start of a whole stack. Otherwise a switch may be
// under way, in which the native stack changes before the Python stack does.
MergeInput within_one_greenlet(MergeInput input) {
  const auto library = std::ranges::find(input.native, true, &NativeItem::is_in_greenlet_library);
  if (library == input.native.end()) return input;
  input.native = {input.native.begin(), library + 1};
  input.native_is_cut = std::ranges::none_of(input.native, is_eval_loop);
  return input;
}

}  // namespace

void merge(const MergeInput& stacks, std::vector<profile::FrameId>& merged) {
  const MergeInput input = within_one_greenlet(stacks);
  merged.clear();
  const auto native = input.native;
  auto python = input.python;
  if (input.native_is_unread) merged.push_back(input.gap);
  if (input.native_is_unread && std::ranges::none_of(native, is_eval_loop)) {
    for (const NativeItem& item : native) {
      if (is_visible(item)) merged.push_back(item.frame);
    }
    for (const PythonItem& item : python) merged.push_back(item.frame);
    return;
  }
  bool is_cut = input.native_is_cut;
  std::size_t count = is_cut ? native.size() : count_without_start(native);

  // Without anchors, each call of the eval loop runs one Python frame, except that the innermost
  // call may not have its frame yet. If the counts differ in any other way, only the native frames
  // inside the innermost eval loop can be placed.
  const bool by_count = !python.empty() && python.front().anchor == 0;
  std::size_t idle_loops = 0;
  if (by_count && !is_cut) {
    idle_loops = std::count_if(native.begin(), native.end(), is_eval_loop) - python.size();
    if (idle_loops > 1) {
      const auto end = native.begin() + static_cast<std::ptrdiff_t>(count);
      const auto innermost = std::find_if(native.begin(), end, is_eval_loop);
      is_cut = std::any_of(innermost, end, is_visible);
      count = static_cast<std::size_t>(innermost - native.begin());
    }
  }

  const auto place_python = [&] {
    merged.push_back(python.front().frame);
    python = python.subspan(1);
  };
  for (std::size_t i = 0; i < count; ++i) {
    if (!by_count && i + 1 < native.size()) {
      const os::Range frame{native[i].sp, native[i + 1].sp};
      while (!python.empty() && frame.contains(python.front().anchor)) place_python();
    } else if (by_count && is_eval_loop(native[i])) {
      if (idle_loops > 0) {
        --idle_loops;
      } else if (!python.empty()) {
        place_python();
      }
    }
    if (is_visible(native[i])) merged.push_back(native[i].frame);
  }

  const bool lost_anchor = !native.empty() && !python.empty() && python.front().anchor != 0;
  // Outside the outermost Python frame, a cut hides nothing but the interpreter's start.
  if (lost_anchor || (is_cut && (!python.empty() || input.python.empty()))) {
    merged.push_back(input.gap);
  }
  while (!python.empty()) place_python();
}

}  // namespace pysample::recorder
