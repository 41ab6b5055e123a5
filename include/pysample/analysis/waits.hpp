// Who waits for whom at one instant, as in a job that hangs.
#pragma once

#include "pysample/analysis/activity.hpp"
#include "pysample/analysis/snapshot.hpp"

namespace pysample::analysis {

struct RankWait {
  std::uint32_t rank = 0;
  Site site;
  profile::MpiCall call;
  // Null if it is not known. The ranks in one collective share one list, as do those that
  // receive from any source. The list of the latter therefore has the waiter too.
  std::shared_ptr<const profile::RankList> waits_for;
  bool needs_all = false;    // Otherwise, any one of those ranks may end the call.
  bool is_inferred = false;  // Some of those ranks may not be needed.
  bool has_met = false;      // The ranks that it needs are in calls that match it.
  // Its peer may have started the other end without blocking, and the data may still be on its way.
  bool may_be_transfer = false;
};

struct Waits {
  std::vector<RankWait> waits;  // By rank.
  // Ranks that can never go on, each waiting for the next, and the last for the first.
  profile::RankList cycle;
  std::string hosts_of_cycle;    // Such as "0 on n1, 4 on n2". Empty for a job on one host.
  bool is_cycle_certain = true;  // False if one of its waits may yet prove to be a transfer.
  // Where the ranks are that others wait for, and that wait for none.
  std::vector<std::string> absent;

  // Clauses such as "rank 0 waits in Recv for rank 1, tag 7, at x.py:12", for calls whose peers are
  // known. At most `limit` of them tell of waits, and as many of absent ranks.
  [[nodiscard]] std::vector<std::string> clauses(std::size_t limit) const;
  // Such as "0 -> 1 -> 0".
  [[nodiscard]] std::string cycle_text() const;
  // Such as "This is a deadlock: 0 -> 1 -> 0".
  [[nodiscard]] std::string verdict() const;
};

// The processes are of one job. `ended` are its ranks that have run to their end.
Waits find_waits(const std::vector<const ProcessSnapshot*>& processes,
                 const profile::RankList& ended = {});

}  // namespace pysample::analysis
