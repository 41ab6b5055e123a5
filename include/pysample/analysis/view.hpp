#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pysample/analysis/frame_patterns.hpp"
#include "pysample/profile/allocations.hpp"
#include "pysample/profile/stack_table.hpp"

namespace pysample::analysis {

struct RankRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  bool operator==(const RankRange&) const = default;
};

// Which samples to show, and how. A recording always holds everything; views apply on reading.
struct View {
  bool cpu_only = false;
  bool gil_only = false;
  bool native = true;
  bool by_thread = false;
  bool by_function = false;
  bool by_rank = false;
  bool by_task = false;
  std::string root_file;             // Stacks that pass through this file start there.
  std::vector<std::string> own;      // Installed packages that count as the user's own code.
  std::vector<std::string> tasks;    // Empty keeps all.
  std::vector<RankRange> ranks;      // Empty keeps all.
  std::vector<std::string> threads;  // Names or kernel ids; empty keeps all.
  FramePatterns focus;               // Only stacks with such a frame are kept; empty keeps all.
  FramePatterns hidden;              // Such frames are left out.
  // If set, stacks weigh this figure, and not their time.
  profile::AllocatedFigure bytes = nullptr;
  std::optional<double> rate;  // Samples a second, for the files that hold no times.
  // `from` and `to` count from the earliest start among the recordings.
  std::optional<profile::Micros> from;
  std::optional<profile::Micros> to;

  [[nodiscard]] bool keeps(const std::optional<profile::Placement>& placement) const;
  [[nodiscard]] bool keeps(const profile::Thread& thread) const;
  [[nodiscard]] bool keeps(const profile::Sample& sample, bool has_python_frame) const;

  // The frame as this view shows it; empty if it is left out.
  [[nodiscard]] std::optional<profile::Frame> show(profile::Frame frame) const;

  [[nodiscard]] bool is_root(const profile::Frame& frame) const;

  // Whether some samples of a chosen recording are left out.
  [[nodiscard]] bool filters_samples() const;
  // Whether it does more than choose ranks and times.
  [[nodiscard]] bool chooses_stacks() const {
    return cpu_only || gil_only || !threads.empty() || !tasks.empty() || !focus.empty() ||
           filters_frames();
  }
  // Whether the view asks for ranks, threads, tasks, states or times, which other files lack.
  [[nodiscard]] bool needs_recording() const;
  // Whether some frames of the stacks are left out.
  [[nodiscard]] bool filters_frames() const {
    return !native || !root_file.empty() || !hidden.empty();
  }

  // Such as "wall clock, from 1 s, summed over threads".
  [[nodiscard]] std::string describe() const;

  bool operator==(const View&) const = default;
};

// Tells which stacks are in a view's focus. The stacks may grow, and both must outlive this.
class FocusMarks {
 public:
  FocusMarks(const profile::Stacks& stacks, const View& view) : stacks_(stacks), view_(view) {}

  bool includes(profile::StackId stack);

 private:
  const profile::Stacks& stacks_;
  const View& view_;
  std::vector<bool> by_frame_;
  std::vector<bool> by_stack_{false};
};

}  // namespace pysample::analysis
