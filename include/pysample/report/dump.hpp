// Stacks at one instant, as text and as JSON.
#pragma once

#include <functional>
#include "pysample/analysis/waits.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

using Variables = std::vector<std::pair<std::string, std::string>>;
// Gives the variables of a thread's frame at this index, or null.
using FindVariables = std::function<const Variables*(const analysis::ThreadSnapshot&, std::size_t)>;

void write_dump(const std::vector<analysis::Group>& groups, const analysis::Waits& waits,
                const FindVariables& variables, TextPage& page);
std::string dump_json(const std::vector<analysis::Group>& groups, const analysis::Waits& waits,
                      const FindVariables& variables);

}  // namespace pysample::reporting
