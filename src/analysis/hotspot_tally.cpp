#include "hotspot_tally.hpp"

#include <fmt/format.h>

#include <unordered_map>
#include <utility>

#include "frame_roles.hpp"
#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {
namespace {

using profile::StackId;

class HotspotTally final : public Accumulator {
 public:
  HotspotTally(Scan& scan, CallTree& tree) : scan_(scan), tree_(tree) {}

  void add_tick(const profile::Tick& tick, profile::Micros /*time*/) override {
    if (tick.samples.empty()) return;
    const bool has_child = scan_.lead().is_compiled_child;
    if (tick.has_changes || has_child || had_child_ || present_.empty()) find_sums(tick);
    had_child_ = has_child;
    for (Sum* sum : present_) {
      sum->time += tick.weight;
      ++sum->samples;
    }
  }

  void finish() override {
    StackMapper mapper(stacks_, tree_.table(), scan_.view());
    for (const Key& key : order_) {
      if (!scan_.view().keeps(reader_.threads()[key.thread])) continue;
      StackId node = profile::kEmptyStack;
      if (key.caller != profile::kEmptyStack) node = mapper.copy(library_call_of(key.caller), node);
      const StackId end = end_of(key);
      if (end != profile::kEmptyStack || (node == profile::kEmptyStack && note_of(key).empty()))
        node = mapper.copy(end, node);
      if (const std::string note = note_of(key); !note.empty())
        node = tree_.table().push(node, tree_.table().intern(marker(fmt::format("[{}]", note))));
      const Sum& sum = sums_.at(key);
      const double seconds = profile::in_seconds(sum.time);
      tree_.add(node, Weight{seconds, sum.samples, key.waits ? seconds : 0});
    }
  }

 private:
  struct Key {
    StackId stack = profile::kEmptyStack;
    StackId caller = profile::kEmptyStack;  // The main thread's stack, for a worker of a library.
    profile::ThreadId thread = 0;           // 0 unless the view chooses threads.
    std::uint16_t child = 0;  // For a compiled child: its place in `children_`, plus 1.
    bool waits = false;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const {
      return pair_key(key.caller + key.thread, key.stack) + key.child;
    }
  };
  struct Sum {
    profile::Micros time{};
    std::uint64_t samples = 0;
  };

  void find_sums(const profile::Tick& tick) {
    const LeadSample& lead = scan_.lead();
    const auto main = std::ranges::find_if(
        tick.samples, [&](const auto& sample) { return scan_.is_main_thread(sample.thread); });
    // A library's threads and workers are taken to work for the call that the main thread is in.
    const StackTraits& outer = lead.main_traits;
    const bool is_in_call = main != tick.samples.end() && outer.has_python && !outer.in_mpi &&
                            !outer.sleeps_on_purpose() && (outer.in_native || lead.main_waits);
    const auto is_busy_library_thread = [&](const profile::Sample& sample) {
      const StackTraits& traits = classifier_.traits(sample.stack);
      return sample.state <= profile::ThreadState::WaitingForCpu && !traits.has_python &&
             !traits.spins();
    };
    const bool has_busy_threads = is_in_call && !chooses_samples_ && lead.main_waits &&
                                  std::ranges::any_of(tick.samples, is_busy_library_thread);
    present_.clear();
    for (const profile::Sample& sample : tick.samples) {
      if (!scan_.keeps(sample)) continue;
      const StackTraits traits = classifier_.traits(sample);
      const Activity activity = activity_of(sample, traits);
      const bool is_main = scan_.is_main_thread(sample.thread);
      Key key{.stack = sample.stack,
              .thread = scan_.view().threads.empty() ? 0 : sample.thread,
              .waits =
                  activity == Activity::Sleep || activity == Activity::Gil ||
                  activity == Activity::Mpi || activity == Activity::Gpu ||
                  (activity == Activity::Io && sample.state > profile::ThreadState::WaitingForCpu)};
      if (is_main && has_busy_threads) continue;
      if (is_main && lead.is_compiled_child) {
        key.child = child_number();
        key.waits = false;
      }
      if (!is_main && !traits.has_user_code) {
        const bool is_idle =
            sample.state == profile::ThreadState::Sleeping && !traits.in_io_library;
        if (is_idle && !chooses_samples_) continue;
        if (is_in_call && !traits.in_mpi) key.caller = main->stack;
        // A compiler's threads belong to the compiling that the main thread waits for.
        if (key.caller != profile::kEmptyStack && outer.phase != 0 && !traits.has_python)
          key.stack = std::exchange(key.caller, profile::kEmptyStack);
      }
      const auto [entry, is_new] = sums_.try_emplace(key);
      if (is_new) order_.push_back(key);
      present_.push_back(&entry->second);
    }
  }

  std::uint16_t child_number() {
    constexpr std::size_t kMaxNames = 1000;
    const std::string& name = reader_.compiled_children().busiest;
    const std::size_t index = std::ranges::find(children_, name) - children_.begin();
    if (index == children_.size() && index <= kMaxNames)
      children_.push_back(index < kMaxNames ? name : "of another name");
    return static_cast<std::uint16_t>(std::min(index, kMaxNames) + 1);
  }

  std::string note_of(const Key& key) {
    const StackTraits& traits = classifier_.traits(key.stack);
    if (key.child != 0) return "program " + children_[key.child - 1];
    if (traits.phase != 0) return classifier_.phases()[traits.phase];
    return traits.spins() ? "idle workers, spinning" : "";
  }

  [[nodiscard]] StackId parent_of(StackId stack) const { return stacks_.nodes[stack].parent; }
  [[nodiscard]] const profile::Frame& frame_of(StackId stack) const {
    return stacks_.frames[stacks_.nodes[stack].frame];
  }

  StackId familiar_part(StackId stack) const {
    while (stack != profile::kEmptyStack && !is_familiar(frame_of(stack))) stack = parent_of(stack);
    return stack;
  }

  // The stack as far as the library function that the user's innermost line has called.
  StackId library_call_of(StackId stack) {
    const StackTraits traits = classifier_.traits(stack);
    while (traits.has_user_code && classifier_.traits(parent_of(stack)).site == traits.site)
      stack = parent_of(stack);
    return familiar_part(stack);
  }

  StackId end_of(const Key& key) {
    StackId stack = key.stack;
    const StackTraits traits = classifier_.traits(stack);
    if (traits.spins()) return profile::kEmptyStack;
    if (traits.phase != 0) {
      while (classifier_.traits(stack).phase != 0) stack = parent_of(stack);
      while (stack != profile::kEmptyStack && frame_of(stack).kind != profile::FrameKind::Python)
        stack = parent_of(stack);
      return stack;
    }
    const bool is_in_call = traits.in_mpi || traits.in_gpu_wait;
    if (is_in_call || traits.waits_for_gil) return stack;
    const StackId end = key.waits || key.child != 0 ? library_call_of(stack) : familiar_part(stack);
    return end != profile::kEmptyStack || key.caller != profile::kEmptyStack ? end : stack;
  }

  Scan& scan_;
  CallTree& tree_;
  const profile::RecordingReader& reader_ = scan_.reader();
  const profile::Stacks& stacks_ = reader_.stacks();
  Classifier& classifier_ = scan_.classifier();
  // Whoever asks for a thread or a task wants all its samples, idle or not.
  const bool chooses_samples_ = !scan_.view().threads.empty() || !scan_.view().tasks.empty();
  std::unordered_map<Key, Sum, KeyHash> sums_;
  std::vector<Key> order_;     // So that the tree does not depend on the hash table's order.
  std::vector<Sum*> present_;  // Those of the latest tick.
  std::vector<std::string> children_;
  bool had_child_ = false;
};

}  // namespace

std::unique_ptr<Accumulator> tally_hotspots(Scan& scan, CallTree& tree) {
  return std::make_unique<HotspotTally>(scan, tree);
}

}  // namespace pysample::analysis
