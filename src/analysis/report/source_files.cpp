#include "pysample/analysis/source_files.hpp"

#include <sys/stat.h>

#include <fstream>
#include <sstream>

namespace pysample::analysis {
namespace {

constexpr off_t kLargestSource = 16 << 20;
constexpr std::size_t kLongestQuote = 200;

// Python ends a line at "\n", "\r\n" or "\r".
std::vector<std::string> split_lines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF", kSpace = " \t\f";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    line = line.substr(0, line.find_last_not_of(kSpace) + 1);
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(kSpace)));
    lines.push_back(std::string(line.substr(0, kLongestQuote)) +
                    (line.size() > kLongestQuote ? "..." : ""));
    std::ranges::replace(lines.back(), '\t', ' ');
  }
  return lines;
}

// A name without a folder could be that of any file.
std::vector<std::string> read_unchanged(const std::string& file, profile::Micros since) {
  struct stat status {};
  if (!file.starts_with('/') || ::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > kLargestSource ||
      std::chrono::seconds(status.st_mtim.tv_sec) +
              std::chrono::nanoseconds(status.st_mtim.tv_nsec) >
          since)
    return {};
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return split_lines(text.view());
}

}  // namespace

std::string SourceFiles::line(const std::string& file, std::uint32_t number) {
  const auto [entry, is_new] = files_.try_emplace(file);
  if (is_new) entry->second = read_unchanged(file, start_);
  return number > 0 && number <= entry->second.size() ? entry->second[number - 1] : "";
}

}  // namespace pysample::analysis
