// Pages that several processes have, and blocks that the memory layer cannot see.
#include "catch.hpp"
#include "memory/hidden_blocks.hpp"
#include "pysample/analysis/rank_summary.hpp"
#include "pysample/profile/stack_table.hpp"

namespace {

using pysample::analysis::HiddenBlocks;
using pysample::analysis::RankSummary;
using pysample::profile::Counter;
using pysample::profile::Usage;

Usage with_kib(std::initializer_list<std::pair<Counter, std::uint64_t>> values) {
  Usage usage;
  for (const auto& [counter, value] : values) usage[counter] = value;
  return usage;
}

// It has 10 KiB of its own, and `touched` KiB of a window.
Usage with_window(std::uint64_t touched, std::uint64_t share) {
  return with_kib({{Counter::ResidentKiB, 10 + touched},
                   {Counter::SharedMemoryKiB, touched},
                   {Counter::ShareOfSharedMemoryKiB, share}});
}

RankSummary rank_with(const std::vector<Usage>& readings) {
  RankSummary rank;
  Usage before;
  for (const Usage& usage : readings) {
    rank.memory.add(0, usage, before);
    before = usage;
    rank.memory.end_moment();
  }
  return rank;
}

}  // namespace

TEST_CASE("peak: a window counts once, whenever its ranks were walked") {
  const auto together_kib = [](const RankSummary& one, const RankSummary& other) {
    return pysample::analysis::peak_together({&one, &other}).total() / 1024;
  };
  const RankSummary first = rank_with({with_window(400, 400), with_window(400, 200)});
  const RankSummary last = rank_with({with_window(400, 200), with_window(400, 400)});
  CHECK(first.peak_bytes() == 410 * 1024);
  CHECK(together_kib(first, last) == 420);
  const RankSummary own_half =
      rank_with({with_window(100, 100), with_window(200, 100), with_window(200, 200)});
  CHECK(together_kib(own_half, own_half) == 420);
}

TEST_CASE("peak: the unseen part of a file that was mapped briefly is no private memory") {
  const auto reading = [](std::uint64_t file_mib, std::uint64_t peak_mib) {
    return with_kib({{Counter::ResidentKiB, (3 + file_mib) << 10},
                     {Counter::FileKiB, file_mib << 10},
                     {Counter::PeakResidentKiB, peak_mib << 10}});
  };
  const RankSummary rank = rank_with({reading(8, 11), reading(144, 147), reading(8, 411)});
  CHECK(rank.peak_bytes() == 411 << 20);
  CHECK(rank.memory.without_files() == 3 << 20);
}

TEST_CASE("peak: what a parent frees after a fork is no copy") {
  pysample::analysis::PeakMemory memory;
  const auto moment = [&](std::uint64_t parent, std::uint64_t child_gives) {
    memory.add(0, with_kib({{Counter::ResidentKiB, parent}}), {});
    memory.add(
        1, with_kib({{Counter::ResidentKiB, 300}, {Counter::RelativesShareKiB, child_gives}}), {});
    memory.end_moment();
  };
  moment(300, 300);
  moment(100, 0);
  CHECK(memory.at_peak().total() == 400 * 1024);
  CHECK(memory.copied_bytes() <= 100 * 1024);
}

TEST_CASE("peak: a recording without shares counts the common pages once") {
  pysample::profile::ResidentSum sum;
  sum.add(with_kib({{Counter::ResidentKiB, 300}, {Counter::CommonKiB, 300}}));
  sum.add(with_kib({{Counter::ResidentKiB, 250}, {Counter::CommonKiB, 200}}));
  CHECK(sum.whole().total() == 350 * 1024);
}

TEST_CASE("hidden blocks: an allocator's growth goes to its library's callers") {
  using namespace pysample::profile;
  StackTable table;
  const auto line = [&](std::uint32_t number) {
    return table.push(kEmptyStack, table.intern({FrameKind::Python, "load", "x.py", "", number}));
  };
  HiddenBlocks hidden("libarrow.so");
  std::map<StackId, Allocated> stacks;
  const auto read = [&](std::uint64_t resident, std::uint32_t number, const char* library) {
    const StackId stack =
        table.push(line(number), table.intern({FrameKind::Native, "f", "", library}));
    hidden.add_sample(table.stacks(), stack, 1);
    hidden.add_reading(resident);
    for (const auto& [holder, change] : hidden.take_changes(0)) stacks[holder] += change;
  };
  read(100, 1, "libarrow.so");
  read(130, 3, "libblas.so");  // No sample has met the call.
  read(160, 2, "libarrow.so");
  CHECK(stacks[line(2)].live_bytes == 60);
  read(80, 3, "libblas.so");
  CHECK(stacks[line(1)] == Allocated{100, 80, 100});
  CHECK(stacks[line(2)] == Allocated{60, 0, 60});
  CHECK(stacks[line(3)] == Allocated());
}
