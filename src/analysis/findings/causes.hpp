// A finding is a large group of the ledger's rows: those with one resource and one piece of code.
#pragma once

#include "evidence.hpp"

namespace pysample::analysis {

using SecondsByRank = std::map<std::uint32_t, double>;  // By the place in `Job::ranks`.

struct Cause {
  Resource resource = Resource::Work;
  std::vector<LineId> lines;  // Those of one function, or a single line of a driver.
  LineId line = 0;            // The one of them with the most time.
  LineId wait = kNoLine;      // Where the most time is spent waiting for them, if any is.
  double seconds = 0, inferred = 0;
  double seconds_of_resource = 0;  // Those of all causes with this resource.
  SecondsByRank own, waits;        // The two parts of `seconds`.
  // For the largest cause: the next ones that are no findings themselves, with their seconds.
  std::vector<std::pair<LineId, double>> smaller;
};

// The causes with this resource that are large enough to be findings, with the largest first.
std::vector<Cause> large_causes(const Job& job, Resource resource);

// The ranks with much of the time of the one that has the most.
std::vector<std::uint32_t> main_ranks(const SecondsByRank& seconds);
Ranks ranks_at(const Job& job, const std::vector<std::uint32_t>& places);
// The ranks that lose much time to the resource themselves, and not only by waiting for others.
Ranks ranks_with(const Job& job, Resource resource);
// For how long these lines of each rank were on the way to another's wait.
SecondsByRank delays_at(const Ledger& ledger, std::span<const LineId> lines);
double total_of(const SecondsByRank& seconds);

// The finding names the cause's lines. Its message and its remedy are still to be written.
Finding finding_of(std::string kind, const Job& job, const Cause& cause, const Ranks& ranks);
// Such as "MPI_Recv (x.py:3)" or "consume (x.py:3)".
std::string wait_text(const Job& job, const Cause& cause);
// Says in the finding that it rests on waits whose peers are not known, if it mostly does.
void note_inference(const Job& job, const Cause& cause, Finding& finding);
// Says in the finding that the time at its line may be a wait in MPI, if most of it is unknown.
void note_unknown_time(const Job& job, const Cause& cause, Finding& finding);

}  // namespace pysample::analysis
