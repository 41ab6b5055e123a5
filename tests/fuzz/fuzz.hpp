#pragma once

#include <cstdint>
#include <string_view>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/export/collapsed.hpp"
#include "pysample/export/flame_graph.hpp"
#include "pysample/export/pstats.hpp"
#include "pysample/import/collapsed.hpp"
#include "pysample/import/pstats.hpp"
#include "pysample/profile/recording_error.hpp"

// Each target defines it. Refusing the input is no failure.
void fuzz(std::string_view bytes);

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    fuzz({data, size});
  } catch (const pysample::profile::RecordingError&) {
  }
  return 0;
}

inline void write_every_format(const pysample::analysis::CallTree& tree) {
  using namespace pysample;
  if (tree.empty()) return;
  const exporting::Sink discard = [](std::string_view) {};
  exporting::write_collapsed(tree, discard);
  exporting::write_flame_graph(tree, {}, discard);
  exporting::encode_pstats(analysis::build_call_graph(tree));
}
