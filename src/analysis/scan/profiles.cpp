#include "pysample/analysis/profiles.hpp"

#include <future>
#include <thread>

#include "pysample/analysis/allocations.hpp"
#include "pysample/analysis/stack_tally.hpp"

namespace pysample::analysis {
namespace {

using Content = ProfileInfo::Content;

// Each worker has a call tree of its own, so the number of workers is limited to bound the memory.
constexpr std::size_t kMaxWorkers = 64;
// Merging a worker's tree with the others takes about as long as reading a short recording.
constexpr std::size_t kLeastProfilesPerWorker = 4;

void scan_one(Profiles& profiles, std::size_t index, const std::function<void(Scan&)>& prepare) {
  if (!profiles.list()[index].is_recording()) return;
  profiles.read_recording(index, [&](profile::RecordingReader& reader) {
    Scan scan(reader, {profiles.origin(), profiles.list()[index].label}, profiles.view());
    prepare(scan);
    scan.run();
  });
}

void add_stacks(Profiles& profiles, std::size_t index, CallTree& tree, bool under_label) {
  const profile::StackId root =
      under_label ? tree.table().push(profile::kEmptyStack,
                                      tree.table().intern(marker(profiles.list()[index].label)))
                  : profile::kEmptyStack;
  const CallTree stacks = profiles.read_stacks(index);
  if (!stacks.empty()) tree.add_through(stacks, profiles.view(), root);
}

// Patterns choose among stacks, so with them a graph can be read only by way of estimated stacks.
bool is_read_as_graph(const Profiles& profiles, std::size_t index) {
  const View& view = profiles.view();
  return profiles.list()[index].content == Content::Graph && view.focus.empty() &&
         view.hidden.empty();
}

CallTree read_recorded_tree(Profiles& profiles) {
  std::vector<CallTree> trees(worker_count(profiles));
  scan_in_parallel(profiles, [&](Scan& scan, std::size_t /*index*/, std::size_t worker) {
    scan.add(std::make_unique<StackTally>(scan, &trees[worker]));
  });
  return merged(std::move(trees));
}

}  // namespace

void scan_in_order(Profiles& profiles, const std::function<void(Scan&)>& prepare) {
  for (std::size_t index = 0; index < profiles.list().size(); ++index)
    scan_one(profiles, index, prepare);
}

std::size_t worker_count(const Profiles& profiles) {
  return std::clamp<std::size_t>(
      std::min<std::size_t>(std::thread::hardware_concurrency(),
                            profiles.list().size() / kLeastProfilesPerWorker),
      1, kMaxWorkers);
}

void scan_in_parallel(Profiles& profiles,
                      const std::function<void(Scan&, std::size_t, std::size_t)>& prepare,
                      const std::function<bool(std::size_t)>& is_wanted) {
  const std::size_t workers = worker_count(profiles);
  const auto work = [&](std::size_t worker) {
    // The order turns in each round, since every second or fourth rank often has more samples.
    for (std::size_t round = 0; round * workers < profiles.list().size(); ++round) {
      const std::size_t index = round * workers + (worker + round) % workers;
      if (index >= profiles.list().size()) break;
      if (!is_wanted || is_wanted(index))
        scan_one(profiles, index, [&](Scan& scan) { prepare(scan, index, worker); });
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < workers; ++worker)
    others.push_back(std::async(work, worker));
  work(0);
  for (auto& other : others) other.get();
}

void for_each_other(Profiles& profiles,
                    const std::function<void(const CallTree&, const std::string&)>& visit) {
  for (std::size_t index = 0; index < profiles.list().size(); ++index) {
    if (profiles.list()[index].is_recording()) continue;
    CallTree tree;
    add_stacks(profiles, index, tree, false);
    if (!tree.empty()) visit(tree, profiles.list()[index].label);
  }
}

CallTree read_call_tree(Profiles& profiles) {
  if (const auto figure = profiles.view().bytes) return read_allocation_tree(profiles, figure);
  CallTree tree = read_recorded_tree(profiles);
  for (std::size_t index = 0; index < profiles.list().size(); ++index) {
    if (!profiles.list()[index].is_recording())
      add_stacks(profiles, index, tree, profiles.view().by_rank);
  }
  return tree;
}

CallGraph read_call_graph(Profiles& profiles) {
  CallTree tree = read_recorded_tree(profiles);
  CallGraph graph;
  add_measured_others(profiles, tree, graph);
  graph.add(build_call_graph(tree));
  return graph;
}

void add_measured_others(Profiles& profiles, CallTree& tree, CallGraph& graph) {
  for (std::size_t index = 0; index < profiles.list().size(); ++index) {
    if (is_read_as_graph(profiles, index)) {
      graph.add(profiles.read_graph(index), profiles.view().native);
    } else if (!profiles.list()[index].is_recording()) {
      add_stacks(profiles, index, tree, false);
    }
  }
}

void add_estimated_others(Profiles& profiles, CallTree& tree) {
  for (std::size_t index = 0; index < profiles.list().size(); ++index) {
    if (is_read_as_graph(profiles, index))
      add_stacks(profiles, index, tree, profiles.view().by_rank);
  }
}

}  // namespace pysample::analysis
