#include "pysample/native/perf_map.hpp"

#include <fmt/format.h>

#include <array>
#include <sstream>
#include <utility>

#include "pysample/native/limits.hpp"

#include "pysample/os/descriptor_budget.hpp"

namespace pysample::native {
namespace {

// The rest of a longer line is dropped. Even the names of C++ templates are shorter.
constexpr std::size_t kMaxLineBytes = 65536;
// What a map's node and its allocations take, apart from the name.
constexpr std::size_t kBytesPerFunction = 112;
// A few hundred lines for each system call.
constexpr std::size_t kPerfMapBlockBytes = 16384;

}  // namespace

PerfMap::PerfMap(const os::Files& files, pid_t pid)
    : files_(files), path_(fmt::format("/tmp/perf-{}.map", pid)) {}

void PerfMap::add_line(const std::string& line) {
  std::istringstream fields(line);
  Address start = 0;
  Address length = 0;
  std::string name;
  if (!std::getline(fields >> std::hex >> start >> length >> std::ws, name)) return;
  if (newer_bytes_ >= kMaxPerfMapBytes / 2) {
    older_ = std::exchange(newer_, {});
    newer_bytes_ = 0;
  }
  const auto [place, is_new] = newer_.try_emplace(start + length);
  if (is_new) newer_bytes_ += kBytesPerFunction;
  newer_bytes_ += name.size();
  newer_bytes_ -= place->second.name.size();
  place->second = {start, std::move(name)};
}

void PerfMap::read_new_lines() {
  if (!file_) file_ = files_.open(path_);
  if (!file_) return;
  std::array<char, kPerfMapBlockBytes> block{};
  for (ssize_t size = 0; (size = ::pread(file_.get(), block.data(), block.size(), bytes_read_)) > 0;
       bytes_read_ += size) {
    for (const char letter : std::string_view(block.data(), static_cast<std::size_t>(size))) {
      if (letter == '\n') {
        add_line(std::exchange(unfinished_line_, {}));
      } else if (unfinished_line_.size() < kMaxLineBytes) {
        unfinished_line_.push_back(letter);
      }
    }
  }
  if (!os::can_keep(file_)) file_ = {};
}

std::string PerfMap::name_at(Address address) {
  read_new_lines();
  for (const Functions* functions : {&newer_, &older_}) {
    const auto found = functions->upper_bound(address);
    if (found != functions->end() && found->second.start <= address) return found->second.name;
  }
  return {};
}

}  // namespace pysample::native
