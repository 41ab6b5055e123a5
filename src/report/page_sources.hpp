#pragma once

#include "json.hpp"
#include "pysample/analysis/profiles.hpp"

namespace pysample::reporting {

// The source files of a tree's Python frames, by path, each with its text or a note on why not. As
// far as there is room, the user's own files come first, and then those with the most time.
Json sources_json(const analysis::CallTree& tree, const analysis::Profiles& profiles);

}  // namespace pysample::reporting
