#pragma once

#include "json.hpp"
#include "pysample/analysis/profiles.hpp"

namespace pysample::reporting {

// The functions, lines and sites of the page's tree, and which of them each frame and stack has.
Json names_json(const analysis::CallTree& tree, const analysis::Report& report,
                const analysis::Profiles& profiles);

}  // namespace pysample::reporting
