#pragma once

#include "pysample/analysis/comparison.hpp"

namespace pysample::analysis {

// Empty unless the runs are those of a sweep, or recordings with different numbers of ranks.
std::optional<Study> study_of(const Comparison& comparison, const StudyOptions& options);

// These two complete the study.
void add_forecasts(std::span<const Run> runs, std::span<const double> values, Study& study);
Study::Request request_for(std::span<const Run> runs, const Study& study);

}  // namespace pysample::analysis
