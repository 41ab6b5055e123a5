// How far the clocks of a job's hosts are apart.
#pragma once

#include <functional>

#include "pysample/profile/recording_reader.hpp"

namespace pysample::analysis {

// By how much each host's clock is ahead. Hosts whose clocks are right are left out.
using ClockLeads = std::map<std::string, profile::Micros>;

// When a rank has left the calls that all ranks leave together, by call and line. The times are its
// host's, in seconds since the Unix epoch.
struct Departures {
  std::map<std::string, std::vector<double>> times;
  double interval = 0;  // The longest time between two ticks that was asked for.
};
Departures departures_of(profile::RecordingReader& reader);

// The headers are those of one job. `read` gives the departures of the recording at an index, and
// is called only if the clocks may differ.
ClockLeads estimate_clock_leads(std::span<const profile::Header> headers,
                                const std::function<Departures(std::size_t)>& read);
// Turns leads over any one clock into leads over the clock that most hosts have. Among equals, that
// of the earlier host counts.
ClockLeads leads_over_majority(const std::vector<std::pair<std::string, profile::Micros>>& leads);

// Such as "the clock of n2 was 2.00 s ahead of the other hosts'; its times are corrected".
std::string clock_sentence(const profile::Header& header);

}  // namespace pysample::analysis
