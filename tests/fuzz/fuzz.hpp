#pragma once

#include <cstdint>
#include <string_view>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/formats/collapsed.hpp"
#include "pysample/formats/flame_graph.hpp"
#include "pysample/formats/pstats.hpp"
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
  const formats::Sink discard = [](std::string_view) {};
  formats::write_collapsed(tree, discard);
  formats::write_flame_graph(tree, {}, discard);
  formats::encode_pstats(analysis::summarize(tree));
}
