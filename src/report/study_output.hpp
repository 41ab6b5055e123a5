// A study, as text and as JSON.
#pragma once

#include "json.hpp"
#include "pysample/analysis/study.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

// One sentence on the value past which gains stop.
std::string study_verdict(const analysis::Study& study);
void write_study(const analysis::Study& study, std::size_t rows, TextPage& page);
void write_request(const analysis::Study& study, TextPage& page);
Json study_json(const analysis::Study& study);

}  // namespace pysample::reporting
