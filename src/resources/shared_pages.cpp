#include "pysample/resources/shared_pages.hpp"

#include <unistd.h>

#include <cmath>

#include "labelled_number.hpp"
#include "pysample/os/procfs.hpp"
#include "pysample/profile/resident_memory.hpp"
#include "pysample/resources/process_meter.hpp"

namespace pysample::resources {
namespace {

using namespace std::chrono_literals;
using profile::Counter;

// A child of vfork has its parent's memory until it calls exec, and the kernel does not call that
// shared. So a new fork is not walked at once, which also spares the short-lived ones.
constexpr auto kFirstWalkOfFork = 50ms;
// A smaller part of the memory is no reason for a walk, and no news after one.
constexpr double kNotableShare = 0.02;
// Walks take at most 4% of a core while the shares keep changing. The gap doubles after each that
// has shown no change.
constexpr int kGapInWalks = 25;
constexpr auto kShortestWalkGap = 80ms;
constexpr int kMostDoublingsInDoubt = 3;
constexpr int kMostQuietWalks = 6;

std::optional<PageShares> shares_in(std::string_view text) {
  std::uint64_t resident = 0, all = 0, anonymous = 0;
  if (!read_labelled(text, "Rss:", resident) || resident == 0) return std::nullopt;
  read_labelled(text, "Pss:", all);
  read_labelled(text, "Anonymous:", anonymous);
  // Before Linux 5.3 there is only the sum, which is then taken to be spread evenly.
  std::uint64_t own = anonymous * all / resident;
  PageShares shares{.of_files = all - own,
                    .all_mapped = resident - std::min(resident, anonymous),
                    .all_private = anonymous};
  read_labelled(text, "Pss_Anon:", own);
  read_labelled(text, "Pss_File:", shares.of_files);
  shares.has_kinds = read_labelled(text, "Pss_Shmem:", shares.of_shared_memory);
  shares.of_relatives = anonymous - std::min(anonymous, own);
  return shares;
}

// The processes are measured one after the other. A page that one of them maps or unmaps meanwhile
// can count for it, and also in full for the others. So it is left to them until the next walk.
void drop_pages_in_motion(PageShares& shares) {
  std::uint64_t& share =
      shares.of_shared_memory > shares.of_files ? shares.of_shared_memory : shares.of_files;
  share -= std::min(share, shares.mapped_meanwhile);
}

double mapped_kib(const profile::Usage& usage) {
  return usage(Counter::FileKiB) + usage(Counter::SharedMemoryKiB);
}

// Pages that were freed between a reading and the walk would otherwise seem to be the process's
// alone, or, if they were mapped, to be the share of outsiders.
void drop_freed_pages(const PageShares& shares, profile::Usage& usage) {
  const auto excess = [](std::uint64_t read, std::uint64_t walked) {
    return read - std::min(read, walked);
  };
  std::uint64_t& resident = usage[Counter::ResidentKiB];
  std::uint64_t &files = usage[Counter::FileKiB], &shared = usage[Counter::SharedMemoryKiB];
  const std::uint64_t kept_private = std::min(excess(resident, files + shared), shares.all_private);
  std::uint64_t& changed =
      excess(files, shares.of_files) > excess(shared, shares.of_shared_memory) ? files : shared;
  changed = excess(changed, excess(files + shared, shares.all_mapped));
  resident = std::min(resident, kept_private + files + shared);
}

}  // namespace

std::vector<std::optional<PageShares>> measure_shares(const std::vector<pid_t>& pids) {
  std::vector<ResidentBytes> before;
  if (pids.size() > 1) std::ranges::transform(pids, std::back_inserter(before), resident_bytes_of);
  std::vector<std::optional<PageShares>> all;
  all.reserve(pids.size());
  for (const pid_t pid : pids)
    all.push_back(shares_in(os::read_proc(pid, "smaps_rollup").value_or("")));
  for (std::size_t index = 0; index < before.size(); ++index) {
    const ResidentBytes after = resident_bytes_of(pids[index]);
    const auto [less, more] = std::minmax(before[index].mapped, after.mapped);
    if (auto& shares = all[index]) shares->mapped_meanwhile = (more - less) >> 10;
    // A process that has ended meanwhile has left its share to those that were walked later.
    if (index + 1 < pids.size() && after.own == 0) all[index].reset();
  }
  return all;
}

void SharedPages::add(Key key, pid_t pid, const profile::Usage& usage, Origin origin,
                      Clock::time_point now) {
  Process& process = processes_[key] = {pid, usage};
  if (origin == Origin::NewFork) {
    // It has nothing but its parent's pages.
    process.shares.of_relatives =
        static_cast<std::uint64_t>(profile::resident_memory_of(usage).private_bytes / 1024);
    process.earliest_walk = now + kFirstWalkOfFork;
  }
  if (origin != Origin::OldFork) return;
  // Nothing else tells what it has in common with the others, whose shares already allow for it.
  walk([&](const Process& other) {
    return other.at_walk[Counter::ResidentKiB] == 0 && now >= other.earliest_walk;
  });
}

void SharedPages::remove(Key key) {
  departed_kib_ += processes_.at(key).at_walk(Counter::ResidentKiB);
  processes_.erase(key);
}

void SharedPages::copy_shares(Key key, profile::Usage& usage) const {
  const PageShares& shares = processes_.at(key).shares;
  if (processes_.at(key).is_usage_older) drop_freed_pages(shares, usage);
  usage[Counter::RelativesShareKiB] = shares.of_relatives;
  usage[Counter::ShareOfSharedMemoryKiB] = shares.of_shared_memory;
  usage[Counter::ShareOfFilesKiB] = shares.of_files;
}

SharedPages::Sums SharedPages::sums() const {
  static const double page_kib = ::getpagesize() / 1024.0;
  Sums sums;
  for (const auto& [key, process] : processes_) {
    const auto& [pid, usage, at_walk, shares, earliest_walk, is_usage_older] = process;
    sums.resident += usage(Counter::ResidentKiB);
    sums.shares += usage(Counter::ResidentKiB) - mapped_kib(usage) -
                   static_cast<double>(shares.of_relatives) +
                   static_cast<double>(shares.of_shared_memory + shares.of_files);
    sums.mapped_change += std::abs(mapped_kib(usage) - mapped_kib(at_walk));
    if (shares.of_relatives == 0) continue;
    // A fault may have copied a page that relatives had in common, which no other counter shows. A
    // process that frees such a page leaves its share to the others.
    sums.private_change +=
        (usage(Counter::MinorFaults) - at_walk(Counter::MinorFaults)) * page_kib +
        std::abs(usage(Counter::ResidentKiB) - at_walk(Counter::ResidentKiB));
  }
  return sums;
}

bool SharedPages::may_have_changed(const Sums& now) const {
  return (is_rank_ || processes_.size() > 1) &&
         now.mapped_change + now.private_change + departed_kib_ > kNotableShare * now.shares;
}

bool SharedPages::awaits_walk() const {
  return (is_rank_ && quiet_walks_ < kMostQuietWalks) || may_have_changed(sums());
}

bool SharedPages::update(Key key, const profile::Usage& usage, Clock::time_point now) {
  Process& updated = processes_.at(key);
  // A walk no longer sees a block that is being freed, while the counters still have part of it.
  // So counters that fall are no newer than the walk.
  if (usage[Counter::ResidentKiB] >= updated.usage[Counter::ResidentKiB])
    updated.is_usage_older = false;
  updated.usage = usage;
  const Sums before = sums();
  if (!is_rank_ && !may_have_changed(before)) return false;
  const auto gap = std::max<Clock::duration>(kShortestWalkGap, kGapInWalks * cost_of_walk_);
  const bool is_certain = before.mapped_change > kNotableShare * before.resident;
  const int doublings =
      is_certain ? 0
                 : std::min(quiet_walks_,
                            may_have_changed(before) ? kMostDoublingsInDoubt : kMostQuietWalks);
  if (now < last_walk_ + gap * (1 << doublings)) return false;
  const auto start = os::cpu_time_of_this_thread();
  walk([&](const Process& process) { return now >= process.earliest_walk; });
  cost_of_walk_ = os::cpu_time_of_this_thread() - start;
  departed_kib_ = 0;
  last_walk_ = now;
  const bool has_news = std::abs(sums().shares - before.shares) > kNotableShare * before.shares;
  quiet_walks_ = has_news ? 0 : std::min(quiet_walks_ + 1, kMostQuietWalks);
  return true;
}

void SharedPages::walk(const std::function<bool(const Process&)>& is_wanted) {
  std::vector<Process*> walked;
  std::vector<pid_t> pids;
  for (auto& [key, process] : processes_) {
    if (!is_wanted(process)) continue;
    walked.push_back(&process);
    pids.push_back(process.pid);
  }
  const auto measured = measure_(pids);
  for (std::size_t index = 0; index < walked.size(); ++index) {
    Process& process = *walked[index];
    process.at_walk = process.usage;
    if (const auto& shares = measured[index]) {
      process.shares = *shares;
      const auto mapped = static_cast<std::uint64_t>(mapped_kib(process.usage));
      if (!shares->has_kinds && mapped > 0) {
        process.shares.of_shared_memory =
            shares->of_files * process.usage[Counter::SharedMemoryKiB] / mapped;
        process.shares.of_files -= process.shares.of_shared_memory;
      }
      drop_pages_in_motion(process.shares);
      process.is_usage_older = true;
    } else if (std::ranges::any_of(measured, [](const auto& other) { return other.has_value(); })) {
      // The process has ended, and the others have its pages.
      process.shares = {.of_relatives = process.usage[Counter::ResidentKiB]};
    }
  }
}

}  // namespace pysample::resources
