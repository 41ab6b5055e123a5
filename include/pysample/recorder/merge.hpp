// Merges a thread's native and Python stacks into one, as a pure function of frame ids.
#pragma once

#include <span>
#include <vector>

#include "pysample/os/memory.hpp"
#include "pysample/profile/model.hpp"

namespace pysample::recorder {

enum class Role : std::uint8_t {
  Shown,
  CLibrary,  // Shown, except where it merely starts the thread.
  Hidden,
  EvalLoop,  // Hidden, and runs Python frames.
};

struct NativeItem {
  profile::FrameId frame = 0;
  Role role = Role::Shown;
  os::Address sp = 0;
  bool is_in_greenlet_library = false;
};

struct PythonItem {
  profile::FrameId frame = 0;
  os::Address anchor = 0;  // See cpython::PythonFrame.
};

struct MergeInput {
  std::span<const NativeItem> native;  // Both are innermost first.
  std::span<const PythonItem> python;
  bool native_is_cut = false;
  profile::FrameId gap = 0;  // Stands where native frames are missing or do not line up.
  // If set, all that `native` has within the innermost Python frame is the function that it calls.
  bool native_is_unread = false;
};

// Replaces `merged`, innermost first. Every Python frame is in it, whatever the native stack is.
void merge(const MergeInput& stacks, std::vector<profile::FrameId>& merged);

}  // namespace pysample::recorder
