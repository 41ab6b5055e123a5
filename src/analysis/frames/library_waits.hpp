// The frames in which libraries wait, and those from which they run the user's code.
#pragma once

#include "frame_roles.hpp"

namespace pysample::analysis {

struct LibraryWait {
  profile::FrameKind kind;
  // For a Python frame: a part of its file's path, and its name without the class. For any other
  // frame, `name` is a part of the name. An empty text matches all.
  std::string_view file, name;
  // What a thread that sleeps beneath the frame waits for. The outermost such frame counts, but a
  // row with `Wait::None` cancels the waits above it.
  Wait wait;
  Roles roles = kNoRole;
};

// The first row of the table that matches the frame, or null.
const LibraryWait* find_library_wait(const profile::Frame& frame);

}  // namespace pysample::analysis
