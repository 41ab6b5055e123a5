// Pages that need no server and no network.
#pragma once

#include "pysample/analysis/comparison.hpp"
#include "pysample/formats/inputs.hpp"

namespace pysample::formats {

// `report` is of `inputs`, whose view must not group by rank or thread. Sources are read now.
std::string report_html(Inputs& inputs, const analysis::Report& report, const std::string& title,
                        bool with_sources);
std::string comparison_html(const analysis::Comparison& comparison);

}  // namespace pysample::formats
