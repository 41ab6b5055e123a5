#include "pysample/analysis/report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {
namespace {

// The bounds of one rank's useful seconds.
struct UsefulTime {
  double least = 0, most = 0;
};

Efficiency efficiency_of(const std::vector<UsefulTime>& ranks, double length) {
  const auto count = static_cast<double>(ranks.size());
  UsefulTime sum, largest;
  for (const auto [least, most] : ranks) {
    sum = {sum.least + least, sum.most + most};
    largest = {std::max(largest.least, least), std::max(largest.most, most)};
  }
  const auto balance = [count](double total, double top) {
    return top > 0 ? total / count / top : 1;
  };
  // The balance is worst if only one rank's unknown time is useful. It is best if each rank's is
  // useful just as far as that brings it level with the rank that has the most known work.
  double worst = 1, levelled = 0;
  for (const auto [least, most] : ranks) {
    worst = std::min(worst, balance(sum.least - least + most, std::max(largest.least, most)));
    levelled += std::min(most, largest.least);
  }
  const double least_parallel = sum.least / count / length;
  return {
      .load_balance = {balance(sum.least, largest.least), worst, balance(levelled, largest.least)},
      .communication = {largest.least / length, largest.least / length, largest.most / length},
      .parallel = {least_parallel, least_parallel, sum.most / count / length}};
}

}  // namespace

std::string Ratio::text() const {
  return value() ? percent_text(known, 1)
                 : fmt::format("{:.0f}-{}", 100 * low, percent_text(high, 1));
}

std::optional<profile::CommandExit> Job::exit() const {
  std::optional<profile::CommandExit> found;
  for (const RankSummary& rank : ranks) {
    if (!found || (rank.exit && rank.exit->is_failure() && !found->is_failure())) found = rank.exit;
  }
  return found;
}

std::string Job::failure() const {
  if (const auto ended = exit(); ended && ended->is_failure()) {
    return ended->signal != 0 ? fmt::format("was ended by signal {}", ended->signal)
                              : fmt::format("exited with status {}", ended->status);
  }
  return std::ranges::all_of(ranks, &RankSummary::complete) ? "" : "did not run to its end";
}

double Job::real_seconds() const {
  return std::ranges::max(ranks, {}, &RankSummary::end).end -
         std::ranges::min(ranks, {}, &RankSummary::start).start;
}

double Job::interval() const {
  double sum = 0;
  for (const RankSummary& rank : ranks) sum += rank.interval();
  return sum / static_cast<double>(ranks.size());
}

Split Job::time() const {
  Split sum;
  for (const RankSummary& rank : ranks) sum += rank.time;
  return sum;
}

std::uint32_t Job::world_size() const {
  std::uint32_t size = 1;
  for (const RankSummary& rank : ranks) {
    if (const auto& place = rank.header.placement)
      size = std::max({size, place->rank + 1, place->size.value_or(0)});
  }
  return size;
}

std::size_t Job::cores() const {
  struct Host {
    std::set<std::uint32_t> allowed;
    std::size_t wanted = 0;
  };
  std::map<std::string, Host> hosts;
  for (const RankSummary& rank : ranks) {
    Host& host = hosts[rank.header.host];
    host.allowed.insert(rank.limits.cores.begin(), rank.limits.cores.end());
    const double threads = rank.time_runnable > 0 ? rank.runnable / rank.time_runnable : 1;
    host.wanted += static_cast<std::size_t>(std::lround(threads));
  }
  std::size_t sum = 0;
  for (const auto& [host_name, host] : hosts)
    sum += host.allowed.empty() ? host.wanted : std::min(host.allowed.size(), host.wanted);
  return sum;
}

bool Job::shows_mpi() const {
  return std::ranges::all_of(ranks,
                             [](const RankSummary& rank) {
                               return rank.has_mpi_layer || rank.has_frames_of_running_threads();
                             }) ||
         std::ranges::any_of(ranks, [](const RankSummary& rank) {
           return std::ranges::any_of(rank.mpi,
                                      [](const auto& site) { return !site.second.method.empty(); });
         });
}

bool Job::calls(std::string_view prefix) const {
  return std::ranges::any_of(ranks, [&](const RankSummary& rank) {
    return std::ranges::any_of(rank.sites,
                               [&](const Site& site) { return site.call.starts_with(prefix); });
  });
}

std::optional<Efficiency> Job::efficiency() const {
  if (!has_launcher() || !shows_mpi() || ranks.size() < world_size() ||
      (!calls("MPI_") && !calls("torch.distributed")))
    return std::nullopt;
  std::vector<UsefulTime> useful;
  double length = 0;
  for (const RankSummary& rank : ranks) {
    const double most = rank.time.after_startup() - rank.time[Activity::Mpi];
    useful.push_back({std::max(0.0, most - rank.unseen_mpi()), most});
    length = std::max(length, rank.time.after_startup());
  }
  if (length <= 0) return std::nullopt;
  Efficiency result = efficiency_of(useful, length);
  if (const auto communication = result.communication.value()) {
    const double transfer = std::clamp(1 - gain_without_transfer / length, *communication, 1.0);
    result.transfer = transfer;
    result.serialisation = transfer > 0 ? *communication / transfer : 1;
  }
  return result;
}

std::optional<profile::MpiCounts> Job::mpi_counts() const {
  if (std::ranges::none_of(ranks,
                           [](const RankSummary& rank) { return rank.mpi_counts != nullptr; }))
    return std::nullopt;
  profile::MpiCounts sum;
  for (const RankSummary& rank : ranks) {
    sum.is_complete = sum.is_complete && rank.mpi_counts && rank.mpi_counts->is_complete;
    if (!rank.mpi_counts) continue;
    for (const auto& [call, count] : rank.mpi_counts->functions) sum.functions[call] += count;
    for (const auto& [bits, count] : rank.mpi_counts->sizes) sum.sizes[bits] += count;
  }
  return sum;
}

std::vector<const ProcessSnapshot*> Job::last_places() const {
  std::vector<const ProcessSnapshot*> places;
  for (const RankSummary& rank : ranks) {
    if (!rank.last.empty()) places.push_back(&rank.last.front());
  }
  return places;
}

Waits Job::waits() const {
  std::vector<const ProcessSnapshot*> processes;
  profile::RankList ended;
  for (const RankSummary& rank : ranks) {
    for (const ProcessSnapshot& process : rank.last) processes.push_back(&process);
    if (rank.last.empty()) ended.push_back(rank.rank().value_or(0));
  }
  return find_waits(processes, ended);
}

std::vector<GpuSummary> Job::gpus() const {
  std::vector<GpuSummary> all;
  for (const RankSummary& rank : ranks) {
    for (const GpuSummary& gpu : rank.gpus) join_into(all, gpu);
  }
  for (GpuSummary& gpu : all) {
    for (const RankSummary& rank : ranks) {
      if (rank.header.host != gpu.host) continue;
      for (const ProcessSummary& process : rank.processes)
        gpu.other_pids.erase(process.process.pid);
    }
  }
  return all;
}

profile::ResidentMemory Job::peak_of_host() const {
  std::map<std::string, std::vector<const RankSummary*>> hosts;
  for (const RankSummary& rank : ranks) hosts[rank.header.host].push_back(&rank);
  profile::ResidentMemory highest;
  for (const auto& [host, its_ranks] : hosts)
    highest =
        std::ranges::max(highest, peak_together(its_ranks), {}, &profile::ResidentMemory::total);
  return highest;
}

std::optional<SlurmUse> slurm_use(const Job& job) {
  const profile::Limits& limits = job.ranks.front().limits;
  if (limits.slurm_cores == 0 || job.real_seconds() <= 0) return std::nullopt;
  SlurmUse use{.memory_bytes = static_cast<double>(limits.memory_bytes),
               .seconds = static_cast<double>(limits.slurm_seconds)};
  std::set<std::string> hosts;
  double cpu = 0;
  for (const RankSummary& rank : job.ranks) {
    if (hosts.insert(rank.header.host).second) use.cores += rank.limits.slurm_cores;
    cpu += rank.cpu_seconds();
  }
  use.share_of_cores = cpu / job.real_seconds() / use.cores;
  if (limits.memory_limit == profile::MemoryLimit::Slurm)
    use.share_of_memory = job.peak_of_host().total() / use.memory_bytes;
  if (use.seconds > 0) use.share_of_time = job.real_seconds() / use.seconds;
  return use;
}

double Job::total(profile::Counter counter) const {
  double sum = 0;
  for (const RankSummary& rank : ranks) sum += rank.total(counter);
  return sum;
}

std::vector<const RankSummary*> all_of(const Job& job) {
  std::vector<const RankSummary*> ranks;
  ranks.reserve(job.ranks.size());
  for (const RankSummary& rank : job.ranks) ranks.push_back(&rank);
  return ranks;
}

std::vector<const RankSummary*> all_of(const std::vector<Job>& jobs) {
  std::vector<const RankSummary*> ranks;
  for (const Job& job : jobs) std::ranges::copy(all_of(job), std::back_inserter(ranks));
  return ranks;
}

namespace {

// Sums something by source line, and finds the callee that has most of each line's seconds.
template <typename Sum>
class LineSums {
 public:
  Sum& add(const Site& site, double seconds) {
    Line& line = lines_[{site.function, site.file, site.line}];
    line.seconds += seconds;
    line.callees[site.call.empty() ? site.callee : site.call] += seconds;
    return line.sum;
  }

  [[nodiscard]] std::map<Site, Sum> result() const {
    std::map<Site, Sum> sums;
    for (const auto& [place, line] : lines_) {
      Site site = place;
      for (const auto& [callee, seconds] : line.callees) {
        if (seconds > line.seconds / 2) site.callee = callee;
      }
      sums.emplace_hint(sums.end(), std::move(site), line.sum);
    }
    return sums;
  }

 private:
  struct Line {
    Sum sum;
    double seconds = 0;
    std::map<std::string, double> callees;
  };
  std::map<Site, Line> lines_;
};

}  // namespace

SiteCosts costs_by_line(std::span<const RankSummary* const> ranks) {
  LineSums<SiteCost> sums;
  for (const RankSummary* rank : ranks) {
    for (SiteId id = 0; id < rank->sites.size(); ++id) {
      const SiteCost& cost = rank->costs[id];
      sums.add(rank->sites[id], cost.time.total()) += cost;
    }
  }
  return sums.result();
}

namespace {

void add_mpi_cost(MpiSiteCost& sum, const MpiSiteCost& more) {
  if (sum.method.empty()) sum.method = more.method;
  sum.is_split_known = sum.is_split_known && more.is_split_known;
  sum.longest = std::max(sum.longest, more.longest);
  for (const auto part : {&MpiSiteCost::wait, &MpiSiteCost::inferred,
                          &MpiSiteCost::seconds_with_size, &MpiSiteCost::byte_seconds}) {
    sum.*part += more.*part;
  }
}

}  // namespace

std::vector<CallRow> call_rows(std::span<const Job> jobs, Activity activity) {
  std::map<std::pair<std::size_t, Site>, std::map<std::uint32_t, double>> times;
  std::map<std::pair<std::size_t, Site>, MpiSiteCost> mpi;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    for (const RankSummary& rank : jobs[job].ranks) {
      for (SiteId id = 0; id < rank.sites.size(); ++id) {
        const Site& site = rank.sites[id];
        const Split& time = rank.costs[id].time;
        const bool has_file_calls = activity == Activity::Mpi && !site.call.empty();
        const double seconds = time[activity] + (has_file_calls ? time[Activity::Io] : 0);
        if (seconds <= 0) continue;
        const std::pair key(job, Site{site.function, site.file, site.line, site.call});
        times[key][rank.rank().value_or(0)] += seconds;
        if (const auto cost = rank.mpi.find(id); cost != rank.mpi.end())
          add_mpi_cost(mpi[key], cost->second);
      }
    }
  }
  std::vector<CallRow> rows;
  for (const auto& [key, by_rank] : times) {
    CallRow& row = rows.emplace_back(CallRow{key.first, key.second, 0, by_rank.begin()->second});
    row.mpi = mpi[key];
    for (const auto& [rank, seconds] : by_rank) {
      row.seconds += seconds;
      row.ranks.push_back(rank);
      if (seconds <= row.least) std::tie(row.least, row.least_rank) = std::pair(seconds, rank);
      if (seconds > row.most) std::tie(row.most, row.most_rank) = std::pair(seconds, rank);
    }
  }
  std::ranges::stable_sort(rows, std::greater(), &CallRow::seconds);
  return rows;
}

std::vector<std::pair<std::string, profile::MpiCount>> count_rows(
    const profile::MpiCounts& counts) {
  std::vector<std::pair<std::string, profile::MpiCount>> rows(counts.functions.begin(),
                                                              counts.functions.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) {
    return std::pair(row.second.bytes, row.second.count);
  });
  return rows;
}

std::vector<MessageRow> message_rows(const Job& job) {
  std::vector<MessageRow> rows;
  for (const RankSummary& rank : job.ranks) {
    if (!rank.mpi_counts) continue;
    for (const auto& [destination, sent] : rank.mpi_counts->sent)
      rows.push_back({rank.rank().value_or(0), destination, sent});
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const MessageRow& row) { return row.sent.bytes; });
  return rows;
}

std::vector<SiteId> line_sites(const profile::Stacks& stacks, Classifier& classifier) {
  std::vector<SiteId> user_sites(stacks.nodes.size()), sites(stacks.nodes.size());
  for (profile::StackId node = 1; node < sites.size(); ++node) {
    const StackTraits& traits = classifier.traits(node);
    user_sites[node] = traits.has_user_code ? traits.site : user_sites[stacks.nodes[node].parent];
    sites[node] = user_sites[node] != 0 ? user_sites[node] : traits.site;
  }
  return sites;
}

std::vector<LineRow> line_rows(const CallTree& tree, const OwnPackages& own) {
  Classifier classifier(tree.stacks(), own);
  // By site, and by the note that ends the stack, such as "[import numpy]".
  std::map<std::pair<SiteId, std::string_view>, Weight> by_site;
  const std::vector<SiteId> sites = line_sites(tree.stacks(), classifier);
  for (profile::StackId node = 1; node < tree.size(); ++node) {
    if (tree.self(node).empty()) continue;
    const profile::Frame& frame = tree.frame(node);
    const bool has_note = frame.kind == profile::FrameKind::Marker;
    by_site[{sites[node], has_note ? std::string_view(frame.name) : ""}] += tree.self(node);
  }
  LineSums<Weight> by_line;
  for (const auto& [key, weight] : by_site) {
    Site site = classifier.sites()[key.first];
    if (site.callee.empty()) site.callee = key.second;
    if (!site.file.empty()) by_line.add(site, weight.seconds) += weight;
  }
  std::vector<LineRow> rows;
  for (const auto& [site, weight] : by_line.result()) rows.push_back({site, weight});
  std::ranges::stable_sort(rows, std::greater(),
                           [](const LineRow& row) { return row.weight.seconds; });
  return rows;
}

std::vector<const Function*> function_rows(const CallGraph& graph) {
  std::vector<const Function*> rows;
  for (const Function& function : graph.functions()) {
    if (function.key.name != "[all]") rows.push_back(&function);
  }
  std::ranges::sort(rows, [](const Function* a, const Function* b) {
    return std::tie(b->cost.self, b->cost.cumulative, a->key) <
           std::tie(a->cost.self, a->cost.cumulative, b->key);
  });
  return rows;
}

CallTree simplified(const CallTree& tree, const OwnPackages& own, double least,
                    std::vector<profile::StackId>* copies) {
  CallTree result;
  result.inherit_from(tree);
  std::vector<profile::FrameId> frames;
  frames.reserve(tree.stacks().frames.size());
  for (const profile::Frame& frame : tree.stacks().frames)
    frames.push_back(result.table().intern(frame));
  Classifier classifier(tree.stacks(), own);
  const std::vector<profile::StackId> ends = stack_ends(tree);
  const std::vector<Weight> totals = least > 0 ? tree.totals() : std::vector<Weight>();
  std::vector<profile::StackId> made(tree.size(), profile::kEmptyStack);
  for (profile::StackId node = 1; node < tree.size(); ++node) {
    const auto [parent, frame] = tree.stacks().nodes[node];
    // The user's own module goes beneath the line that imports it, and not beneath start-up.
    const bool leaves_startup =
        classifier.traits(parent).in_startup && !classifier.traits(node).in_startup;
    const profile::StackId above =
        leaves_startup ? result.stacks().nodes[made[parent]].parent : made[parent];
    const bool is_nested_builtin = above != profile::kEmptyStack &&
                                   tree.frame(node).kind == profile::FrameKind::Builtin &&
                                   result.frame(above).kind == profile::FrameKind::Builtin;
    if (const StackTraits traits = classifier.traits(node); traits.in_startup) {
      const StackTraits outer = classifier.traits(parent);
      const auto caller = outer.in_startup ? result.stacks().nodes[above].parent : above;
      const std::string name = '[' + classifier.phases()[traits.phase] + ']';
      made[node] = outer.in_startup && outer.phase == traits.phase
                       ? above
                       : result.table().push(caller, result.table().intern(marker(name)));
    } else if (ends[node] != node || classifier.traits(parent).in_gpu_wait || is_nested_builtin ||
               (least > 0 && totals[node].seconds < least && above != profile::kEmptyStack)) {
      made[node] = above;
    } else {
      made[node] = result.table().push(above, frames[frame]);
    }
    result.add(made[node], tree.self(node));
  }
  if (copies != nullptr) *copies = std::move(made);
  return result;
}

CallTree inverted(const CallTree& tree) {
  // Each stack becomes a path of its own, so without a limit the memory for a deep recursion would
  // grow with the square of its depth.
  constexpr int kMaxCallers = 64;
  CallTree result;
  result.inherit_from(tree);
  std::vector<profile::FrameId> lines, functions;
  for (profile::Frame frame : tree.stacks().frames) {
    lines.push_back(result.table().intern(frame));
    frame.line = frame.first_line;
    functions.push_back(result.table().intern(frame));
  }
  for (profile::StackId node = 1; node < tree.size(); ++node) {
    if (tree.self(node).empty()) continue;
    profile::StackId path = profile::kEmptyStack;
    int depth = 0;
    for (auto at = node; at != profile::kEmptyStack && depth < kMaxCallers;
         at = tree.stacks().nodes[at].parent) {
      path = result.table().push(path,
                                 (depth++ == 0 ? functions : lines)[tree.stacks().nodes[at].frame]);
    }
    result.add(path, tree.self(node));
  }
  return result;
}

}  // namespace pysample::analysis
