#pragma once

#include "pysample/analysis/profiles.hpp"
#include "pysample/analysis/report.hpp"

namespace pysample::analysis {

// Gathers what needs the whole job to be known first, in a second reading of the files.
class SecondPass {
 public:
  virtual ~SecondPass() = default;

  // Pointers to the report's ranks stay valid, but a
  // reference to the report itself does not.
  virtual void begin(const Report& report) = 0;
  // Adds accumulators to the scan of one rank. Each worker calls it on a thread of its own.
  virtual void prepare(Scan& scan, const RankSummary& rank, std::size_t worker) = 0;
};

struct ReportOptions {
  bool with_findings = true;
  bool with_whole_stacks = false;     // Otherwise the tree is shaped for the tables of hotspots.
  SecondPass* second_pass = nullptr;  // With one, hotspots keep their inner frames, to be drawn.
  bool with_critical_lines = false;
  std::vector<CodeChange> changes;  // For `Report::what_if`.
};

// Reads each recording once, and again for a second pass. The beginning of the first is also read
// beforehand. Recordings without a sample in the view are left out of the report's jobs. Those of
// ranks that the view leaves out count for the findings, if they are listed.
Report build_report(Profiles& profiles, const ReportOptions& options = {});

}  // namespace pysample::analysis
