#pragma once

#include <unordered_map>

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/scan.hpp"
#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {

// Chooses the samples that a report shows, and gives each the stack that a user would look for.
// Idle helpers are left out, a library's workers go beneath the call that they work for, and waits
// and start-up end at what the user's code has called.
class HotspotShaper {
 public:
  using ShapeId = std::uint32_t;  // They count from 0, in the order of their first samples.

  // With `keeps_inner_frames`, work keeps its innermost frames even if a user would not know them,
  // and the samples that a report shows only with `--thread` get shapes too.
  // Each of the first `threads_apart` threads has shapes of its own, and the others share theirs.
  HotspotShaper(Scan& scan, profile::StackTable& table, bool keeps_inner_frames,
                profile::ThreadId threads_apart = 0)
      : scan_(scan),
        table_(table),
        keeps_inner_frames_(keeps_inner_frames),
        threads_apart_(threads_apart) {}

  // One for each sample that is shown. Must be called for each tick that has samples.
  std::span<const ShapeId> shapes_of(const profile::Tick& tick);
  // The shape of a thread's sample in the latest tick, if it is shown.
  [[nodiscard]] std::optional<ShapeId> shape_of(profile::ThreadId thread) const {
    return thread < by_thread_.size() ? by_thread_[thread] : std::nullopt;
  }
  // These are for the end of the scan, when all threads have their names.
  [[nodiscard]] bool is_in_view(ShapeId shape) const;
  [[nodiscard]] bool waits(ShapeId shape) const {
    return keys_[shape].waits || keys_[shape].is_held_up;
  }
  [[nodiscard]] bool is_left_out(ShapeId shape) const { return keys_[shape].is_left_out; }
  [[nodiscard]] bool is_unknown(ShapeId shape) const { return keys_[shape].is_unknown; }
  [[nodiscard]] bool is_native(ShapeId shape) const {
    return keys_[shape].child != 0 || classifier_.traits(keys_[shape].stack).in_native;
  }
  [[nodiscard]] Activity activity(ShapeId shape) const { return keys_[shape].activity; }
  [[nodiscard]] profile::StackId stack(ShapeId shape) const { return keys_[shape].stack; }
  [[nodiscard]] profile::ThreadId thread(ShapeId shape) const { return keys_[shape].thread; }
  profile::StackId add_to_table(ShapeId shape);

 private:
  using StackId = profile::StackId;
  struct Key {
    StackId stack = profile::kEmptyStack;
    StackId caller = profile::kEmptyStack;  // The main thread's stack, for a worker of a library.
    profile::ThreadId thread = 0;  // At most `threads_apart_`, unless the view chooses threads.
    std::uint16_t child = 0;       // For a compiled child: its place in `children_`, plus 1.
    SiteId unseen_call = 0;        // The site of an MPI call that has no frame in the stack.
    bool waits = false;
    bool is_held_up = false;  // It is in the middle of work or of start-up, and not on a CPU.
    bool is_unknown = false;
    bool is_left_out = false;  // It counts only if its thread is chosen.
    Activity activity{};
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const {
      return pair_key(key.caller + key.thread, key.stack) + key.child;
    }
  };

  void find_shapes(const profile::Tick& tick);
  ShapeId id_of(const Key& key);
  std::uint16_t child_number();
  std::string note_of(const Key& key);
  [[nodiscard]] StackId parent_of(StackId stack) const { return stacks_.nodes[stack].parent; }
  [[nodiscard]] const profile::Frame& frame_of(StackId stack) const {
    return stacks_.frames[stacks_.nodes[stack].frame];
  }
  [[nodiscard]] StackId familiar_part(StackId stack) const;
  StackId library_call_of(StackId stack);
  StackId end_of(const Key& key);

  Scan& scan_;
  profile::StackTable& table_;
  const bool keeps_inner_frames_;
  const profile::ThreadId threads_apart_;
  const profile::RecordingReader& reader_ = scan_.reader();
  const profile::Stacks& stacks_ = reader_.stacks();
  Classifier& classifier_ = scan_.classifier();
  StackMapper mapper_{stacks_, table_, scan_.view()};
  // Whoever asks for a thread or a task wants all its samples, idle or not.
  const bool chooses_samples_ =
      !scan_.view().threads.empty() || !scan_.view().tasks.empty() || !scan_.view().focus.empty();
  std::unordered_map<Key, ShapeId, KeyHash> ids_;
  std::vector<Key> keys_;
  std::vector<ShapeId> latest_by_stack_;
  std::vector<ShapeId> present_;  // Those of the latest tick.
  std::vector<std::optional<ShapeId>> by_thread_;
  std::vector<std::string> children_;
  bool had_child_ = false;
};

// Sums those stacks into a tree.
class HotspotTally final : public Accumulator {
 public:
  HotspotTally(Scan& scan, CallTree& tree, bool keeps_inner_frames)
      : tree_(tree),
        system_time_(scan.system_time()),
        shaper_(scan, tree.table(), keeps_inner_frames) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override;
  void finish() override;

  [[nodiscard]] const HotspotShaper& shaper() const { return shaper_; }
  // After `finish`, this gives the shape's node in the tree, or kEmptyStack if it has none.
  [[nodiscard]] profile::StackId node_of(HotspotShaper::ShapeId shape) const {
    return sums_[shape].node;
  }

 private:
  struct Sum {
    profile::Micros time{};
    std::uint64_t samples = 0;
    profile::StackId node = profile::kEmptyStack;
  };

  [[nodiscard]] Weight weight_of(HotspotShaper::ShapeId shape) const;

  CallTree& tree_;
  const SystemTime& system_time_;
  HotspotShaper shaper_;
  std::vector<Sum> sums_;  // By shape.
};

}  // namespace pysample::analysis
