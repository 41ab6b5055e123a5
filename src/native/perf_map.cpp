#include "pysample/native/perf_map.hpp"

#include <fmt/format.h>

#include <array>
#include <sstream>

namespace pysample::native {
namespace {

constexpr std::size_t kMaxEntries = 100'000;
constexpr std::size_t kMaxLineBytes = 65536;

}  // namespace

PerfMap::PerfMap(const os::ProcessFiles& files, pid_t pid)
    : files_(files), path_(fmt::format("/tmp/perf-{}.map", pid)) {}

void PerfMap::read_new_lines() {
  if (!file_) file_ = files_.open(path_);
  std::array<char, 16384> block{};
  while (file_ && by_end_.size() < kMaxEntries && unfinished_line_.size() < kMaxLineBytes) {
    const ssize_t size = ::read(file_.get(), block.data(), block.size());
    if (size <= 0) return;
    unfinished_line_.append(block.data(), static_cast<std::size_t>(size));
    const std::size_t whole = unfinished_line_.rfind('\n') + 1;
    std::istringstream lines(unfinished_line_.substr(0, whole));
    unfinished_line_.erase(0, whole);
    for (std::string line; std::getline(lines, line);) {
      std::istringstream fields(line);
      Address start = 0;
      Address length = 0;
      std::string name;
      if (std::getline(fields >> std::hex >> start >> length >> std::ws, name)) {
        by_end_[start + length] = {start, name};
      }
    }
  }
}

std::string PerfMap::name_at(Address address) {
  read_new_lines();
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.first <= address ? found->second.second : "";
}

}  // namespace pysample::native
