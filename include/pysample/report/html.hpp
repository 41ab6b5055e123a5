// Pages that need no server and no network.
#pragma once

#include "pysample/analysis/gate.hpp"
#include "pysample/analysis/report_builder.hpp"

namespace pysample::reporting {

// The page's bins of time depend on the length of the whole job, so the page takes part in the
// second pass of `analysis::build_report`.
class ReportPage : public analysis::SecondPass {
 public:
  // `report` must come from the `build_report` that this page took part in. Source files are read
  // during this call.
  virtual std::string html(const analysis::Report& report, bool with_sources) = 0;
};

// The view of `profiles` must not group by rank or thread.
std::unique_ptr<ReportPage> make_report_page(analysis::Profiles& profiles, std::string title);

std::string comparison_html(const analysis::Comparison& comparison, const analysis::Gate* gate,
                            const analysis::View& view);

}  // namespace pysample::reporting
