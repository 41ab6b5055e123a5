#include "pysample/analysis/snapshot.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "pysample/analysis/activity.hpp"
#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {
namespace {

using profile::FrameKind;

std::size_t likeness_of(const ProcessSnapshot& process) {
  std::multiset<std::string> stacks;
  for (const ThreadSnapshot& thread : process.threads) {
    std::string text;
    for (const profile::Frame& frame : thread.frames) {
      if (frame.kind == FrameKind::Mpi) break;
      if (frame.kind == FrameKind::Python)
        text += fmt::format("{}:{}:{};", frame.file, frame.line, frame.name);
    }
    // The site has the call also if this sample lacks its native frames.
    text += thread.site.call;
    if (!text.empty()) stacks.insert(std::move(text));
  }
  return std::hash<std::string>()(fmt::to_string(fmt::join(stacks, "\n")));
}

}  // namespace

std::vector<ProcessSnapshot> take_snapshots(const profile::RecordingReader& reader,
                                            Classifier& classifier,
                                            std::vector<profile::Sample> samples,
                                            double seconds_in_place, std::size_t max_threads,
                                            std::size_t max_frames) {
  std::ranges::sort(samples, {}, &profile::Sample::thread);
  const auto& placement = reader.header().placement;
  const auto counts =
      reader.mpi_counts() ? std::make_shared<profile::MpiCounts>(*reader.mpi_counts()) : nullptr;
  std::map<profile::ProcessId, ProcessSnapshot> by_process;
  for (const profile::Sample& sample : samples) {
    const profile::Thread& thread = reader.threads()[sample.thread];
    ProcessSnapshot& process = by_process[thread.process];
    if (process.threads.size() == max_threads) continue;
    if (placement)
      std::tie(process.rank, process.world_size, process.job) =
          std::tie(placement->rank, placement->size, placement->job);
    process.host = reader.header().host;
    process.mpi_counts = counts;
    process.seconds_in_place = seconds_in_place;
    process.process = reader.processes()[thread.process];
    const StackTraits traits = classifier.traits(sample);
    ThreadSnapshot& snapshot = process.threads.emplace_back(
        ThreadSnapshot{thread, sample, {}, classifier.sites()[traits.site]});
    if (traits.in_mpi) snapshot.mpi = profile::mpi_call_of(reader.attributes()[sample.attributes]);
    const auto path = reader.stacks().outermost_first(sample.stack);
    for (const auto frame : std::span(path).last(std::min(path.size(), max_frames)))
      snapshot.frames.push_back(reader.stacks().frames[frame]);
  }
  std::vector<ProcessSnapshot> snapshots;
  snapshots.reserve(by_process.size());
  for (auto& [id, process] : by_process) {
    process.likeness = likeness_of(process);
    snapshots.push_back(std::move(process));
  }
  return snapshots;
}

std::string Group::headline() const {
  const Site& site = first->threads.front().site;
  const std::string who = ranks.empty() ? listed("process", pids) : listed("rank", ranks);
  if (site.call.empty()) return fmt::format("{} in {}", who, site.name());
  return fmt::format("{} in {}{}", who, site.call, site.file.empty() ? "" : " at " + site.place());
}

std::vector<Group> group_alike(std::vector<const ProcessSnapshot*> processes) {
  std::ranges::stable_sort(processes, {}, [](const ProcessSnapshot* process) {
    return process->rank.value_or(UINT32_MAX);
  });
  std::map<std::pair<bool, std::size_t>, std::size_t> indices;
  std::vector<Group> groups;
  for (const ProcessSnapshot* process : processes) {
    const auto [entry, is_new] =
        indices.try_emplace({process->rank.has_value(), process->likeness}, groups.size());
    if (is_new) groups.push_back({.first = process});
    Group& group = groups[entry->second];
    if (process->rank && (group.ranks.empty() || group.ranks.back() != process->rank))
      group.ranks.push_back(*process->rank);
    group.pids.push_back(process->process.pid);
    group.hosts.insert(process->host);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return group.pids.size(); });
  return groups;
}

bool spans_hosts(std::span<const ProcessSnapshot* const> processes) {
  return std::ranges::any_of(processes, [&](const ProcessSnapshot* process) {
    return process->host != processes[0]->host;
  });
}

}  // namespace pysample::analysis
