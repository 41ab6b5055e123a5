// The markers that stand in for missing frames, in the stacks of both samples and allocations.
#pragma once

namespace pysample::recorder {

inline constexpr const char* kNoPythonFramesNote = "[no Python frames]";
inline constexpr const char* kTooDeepNote = "[stack too deep]";
inline constexpr const char* kUnreadableNote = "[unreadable stack]";

}  // namespace pysample::recorder
