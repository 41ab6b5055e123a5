// A comparison, as text, JSON and Markdown. `gate` is null if no limits were given.
#pragma once

#include "pysample/analysis/gate.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

// The answer, in a sentence or two. With a gate it is the gate's, so that it agrees with the
// status.
std::string verdict(const analysis::Comparison& comparison, const analysis::Gate* gate);
std::string gate_sentence(const analysis::Gate& gate, const analysis::Comparison& comparison);
const char* verdict_name(analysis::Gate::Verdict verdict);

void write_comparison(const analysis::Comparison& comparison, const analysis::Gate* gate,
                      std::size_t rows, TextPage& page);
std::string comparison_json(const analysis::Comparison& comparison, const analysis::Gate* gate);
// For a gate that has failed for lack of runs to compare.
std::string lone_gate_json(const analysis::Gate& gate);
std::string comparison_markdown(const analysis::Comparison& comparison, const analysis::Gate* gate);

}  // namespace pysample::reporting
