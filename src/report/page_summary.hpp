// The parts of the report's page that hold for the whole report, whatever is selected on the page.
// model.js describes their form.
#pragma once

#include "json.hpp"
#include "pysample/analysis/report.hpp"

namespace pysample::reporting {

Json site_json(const analysis::Site& site);
Json job_summaries_json(const analysis::Report& report);
Json page_findings_json(const analysis::Report& report);
Json page_what_if_json(const analysis::Report& report);
Json page_loops_json(const analysis::Report& report);
Json page_mpi_json(const analysis::Report& report);

}  // namespace pysample::reporting
