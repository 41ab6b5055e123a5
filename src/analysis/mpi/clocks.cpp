// A barrier, and any collective like it, ends at the same moment on all hosts. So the offset
// between two clocks is the shift that makes the most departures from such calls coincide.
#include "pysample/analysis/clocks.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "call_rules.hpp"
#include "pysample/analysis/scan.hpp"
#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {
namespace {

// Ranks start, and leave MPI_Init and MPI_Finalize, this many seconds apart even with one clock. So
// a smaller offset cannot be told from chance.
constexpr double kLooseSeconds = 0.1;
// A late rank is hardly ever seen in a collective, so several of each host are read.
constexpr std::size_t kRanksOfHost = 4;
constexpr std::size_t kMostDepartures = 256;  // Of one call on one host.
constexpr std::size_t kDeparturesTried =
    4;  // Of one call on the host that others are compared with.
constexpr std::string_view kStartOfRecording = "start";

bool is_loose(const std::string& call) {
  return call.starts_with("MPI_Init") || call.starts_with("MPI_Finalize") ||
         call == kStartOfRecording;
}

class DepartureFinder final : public Accumulator {
 public:
  DepartureFinder(Scan& scan, Departures& found) : scan_(scan), found_(found) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    if (tick.samples.empty()) return;
    found_.interval =
        std::max(found_.interval, profile::in_seconds(scan_.reader().header().interval) *
                                      static_cast<double>(tick.count));
    const LeadSample& lead = scan_.lead();
    const Site& site = scan_.classifier().sites()[lead.traits.site];
    // A sample may lack the native frames that show the call.
    if (call_.empty() || site.place() != place_ || (!site.call.empty() && site.call != function_)) {
      leave((last_time_ + profile::in_seconds(time)) / 2);
      if (is_left_together(site, lead.sample)) {
        std::tie(function_, place_) = std::tuple(site.call, site.place());
        call_ = is_loose(function_) ? function_ : function_ + " " + place_;
      }
    }
    last_time_ = profile::in_seconds(time);
  }

  void finish() override {
    if (call_ == "MPI_Finalize" && scan_.reader().ending() && scan_.reader().ending()->complete)
      leave(last_time_);
  }

 private:
  [[nodiscard]] bool is_left_together(const Site& site, const profile::Sample& sample) const {
    if (site.call.empty() || is_loose(site.call) || site.call == "torch.distributed")
      return !site.call.empty();
    const profile::MpiCall call = with_function(
        profile::mpi_call_of(scan_.reader().attributes()[sample.attributes]), site.call);
    return call.is_collective && call.members == profile::kAllRanks && !lets_ranks_leave(call);
  }

  void leave(double time) {
    if (!call_.empty()) found_.times[std::exchange(call_, {})].push_back(time);
  }

  Scan& scan_;
  Departures& found_;
  std::string call_, function_, place_;  // The first is empty outside a call that counts.
  double last_time_ = 0;
};

// The ranks of a host leave each call together too, and that is one departure.
void join_departures(Departures& all) {
  for (auto& [call, times] : all.times) {
    std::ranges::sort(times);
    const double apart = is_loose(call) ? INFINITY : 2 * all.interval;
    times.erase(std::unique(times.begin(), times.end(),
                            [&](double kept, double next) { return next - kept < apart; }),
                times.end());
    times.resize(std::min(times.size(), kMostDepartures));
  }
}

struct Agreement {
  // Each call adds the share of its departures that coincide. The steps of a loop agree at any
  // multiple of their length, so it is the calls outside the loop that decide among those.
  double score = 0;
  std::vector<double> tight, loose;  // The differences between the departures that coincide.
};

Agreement agreement_at(double lead, const Departures& base, const Departures& other) {
  Agreement agreement;
  for (const auto& [call, ours] : base.times) {
    const auto theirs = other.times.find(call);
    if (theirs == other.times.end()) continue;
    const double tick = 1.5 * std::max(base.interval, other.interval);
    const double tolerance = is_loose(call) ? std::max(kLooseSeconds, tick) : tick;
    for (const double time : ours) {
      const auto match = std::ranges::lower_bound(theirs->second, time + lead - tolerance);
      if (match == theirs->second.end() || *match > time + lead + tolerance) continue;
      agreement.score += 1 / static_cast<double>(std::max(ours.size(), theirs->second.size()));
      if (call != kStartOfRecording)
        (is_loose(call) ? agreement.loose : agreement.tight).push_back(*match - time);
    }
  }
  return agreement;
}

// It is 0 unless the departures clearly speak for another.
double lead_over(const Departures& base, const Departures& other) {
  const Agreement as_is = agreement_at(0, base, other);
  Agreement best;
  for (const auto& [call, ours] : base.times) {
    const auto theirs = other.times.find(call);
    if (theirs == other.times.end()) continue;
    for (std::size_t index = 0; index < ours.size(); index += 1 + ours.size() / kDeparturesTried) {
      for (const double time : theirs->second) {
        Agreement agreement = agreement_at(time - ours[index], base, other);
        if (agreement.score > best.score) best = std::move(agreement);
      }
    }
  }
  const std::size_t matches = best.tight.size() + best.loose.size();
  if (best.score < as_is.score + 1 || matches == 0 || (matches == 1 && best.score < 2)) return 0;
  std::vector<double>& differences = best.tight.empty() ? best.loose : best.tight;
  std::ranges::sort(differences);
  return (differences[differences.size() / 2] + differences[(differences.size() - 1) / 2]) / 2;
}

}  // namespace

Departures departures_of(profile::RecordingReader& reader) {
  Departures found;
  const View whole;
  Scan scan(reader, {}, whole);
  scan.add(std::make_unique<DepartureFinder>(scan, found));
  scan.run();
  return found;
}

ClockLeads estimate_clock_leads(std::span<const profile::Header> headers,
                                const std::function<Departures(std::size_t)>& read) {
  std::map<std::string, std::vector<std::size_t>> by_host;
  std::map<std::string, double> starts;
  std::map<std::uint32_t, std::string> hosts_by_rank;
  for (std::size_t index = 0; index < headers.size(); ++index) {
    const profile::Header& header = headers[index];
    // A rank that comes twice shows that the job was run again, and the runs cannot be compared.
    if (!header.placement || !hosts_by_rank.try_emplace(header.placement->rank, header.host).second)
      return {};
    by_host[header.host].push_back(index);
    double& start = starts.try_emplace(header.host, INFINITY).first->second;
    start = std::min(start, profile::in_seconds(header.start));
  }
  if (by_host.size() < 2) return {};
  const auto departures_on = [&](const std::string& host) {
    Departures all{{{std::string(kStartOfRecording), {starts[host]}}}};
    const std::vector<std::size_t>& indices = by_host[host];
    for (const std::size_t index :
         std::span(indices).first(std::min(indices.size(), kRanksOfHost))) {
      const Departures one = read(index);
      all.interval = std::max(all.interval, one.interval);
      for (const auto& [call, times] : one.times)
        std::ranges::copy(times, std::back_inserter(all.times[call]));
    }
    join_departures(all);
    return all;
  };
  const std::string& first = hosts_by_rank.begin()->second;
  std::optional<Departures> base;
  std::vector<std::pair<std::string, profile::Micros>> leads{{first, {}}};
  for (const auto& [host, start] : starts) {
    if (host == first) continue;
    // Hosts that have started together by their clocks have the same time.
    const bool may_differ = std::abs(start - starts[first]) > kLooseSeconds;
    if (may_differ && !base) base = departures_on(first);
    leads.emplace_back(host,
                       std::llround(may_differ ? 1e6 * lead_over(*base, departures_on(host)) : 0));
  }
  return leads_over_majority(leads);
}

ClockLeads leads_over_majority(const std::vector<std::pair<std::string, profile::Micros>>& leads) {
  const auto agree = [](profile::Micros one, profile::Micros other) {
    return std::abs(profile::in_seconds(one - other)) <= kLooseSeconds;
  };
  const auto common = std::ranges::max_element(leads, {}, [&](const auto& one) {
    return std::ranges::count_if(
        leads, [&](const auto& other) { return agree(one.second, other.second); });
  });
  ClockLeads result;
  for (const auto& [host, lead] : leads) {
    if (!agree(lead, common->second)) result[host] = lead - common->second;
  }
  return result;
}

std::string clock_sentence(const profile::Header& header) {
  const double lead = profile::in_seconds(header.clock_lead);
  return fmt::format("the clock of {} was {} {} the other hosts'; its times are corrected",
                     header.host, seconds_text(std::abs(lead)), lead > 0 ? "ahead of" : "behind");
}

}  // namespace pysample::analysis
