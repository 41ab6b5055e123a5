#pragma once

#include "pysample/analysis/profiles.hpp"
#include "pysample/analysis/report.hpp"

namespace pysample::analysis {

// Gathers what needs the whole job to be known first. It shares the second reading of the files
// with the blame.
class SecondPass {
 public:
  virtual ~SecondPass() = default;

  // `report` lacks only the blame and the findings. Pointers to its ranks stay valid, but a
  // reference to the report itself does not.
  virtual void begin(const Report& report) = 0;
  // Adds accumulators to the scan of one rank. Each worker calls it on a thread of its own.
  virtual void prepare(Scan& scan, const RankSummary& rank, std::size_t worker) = 0;
};

struct ReportOptions {
  bool with_findings = true;
  SecondPass* second_pass = nullptr;
};

// Reads each recording once, and the ranks of an MPI job again if findings are wanted. Recordings
// without a sample in the view are left out of the report's jobs.
Report build_report(Profiles& profiles, const ReportOptions& options = {});

}  // namespace pysample::analysis
