// One recording, in as many bins of time as a page has room for.
#pragma once

#include "pysample/analysis/digest.hpp"

namespace pysample::analysis {

struct Mosaic {
  struct Shape {
    double start = 0, seconds = 0;  // After the origin.
    std::size_t bins = 1;           // A power of two.
    std::size_t max_cells = 0;
    std::size_t max_threads = 0;
  };
  struct Lane {
    std::string name;
    std::vector<Split> bins;
  };
  struct Cell {
    std::uint32_t slice;
    profile::StackId stack;
    std::uint64_t micros;
  };
  enum Curve : std::uint8_t { kCpu, kMemory, kIo, kCurveCount };  // Cores, bytes, bytes a second.

  Lane lead;
  std::vector<Lane> threads;  // The busiest, if it has several.
  // By bin: the innermost named task that takes most of it, or empty. None if there are no tasks.
  std::vector<std::string> tasks;
  std::size_t threads_left_out = 0;
  std::array<std::vector<double>, kCurveCount> curves;
  std::map<std::string, std::vector<profile::GpuValues>> gpus;  // By UUID and bin.
  std::size_t slices = 1;   // Stacks have this many steps of time: the bins, or fewer.
  std::vector<Cell> cells;  // By slice and stack.
  bool has_merged_stacks = false;
};

// Gives a recording's stack its place in the tree that all mosaics share.
using PlaceStack = std::function<profile::StackId(profile::StackId)>;

Mosaic make_mosaic(profile::RecordingReader& reader, const Context& context, const View& view,
                   const Mosaic::Shape& shape, const PlaceStack& place,
                   const profile::Stacks& shared);

}  // namespace pysample::analysis
