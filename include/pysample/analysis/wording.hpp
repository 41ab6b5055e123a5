// How numbers are written in a report.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace pysample::analysis {

std::string seconds_text(double seconds);                       // 0.42 s, 12.3 s, 450 s
std::string length_text(double seconds);                        // 8.0 ms, 53 ms, 0.42 s
std::string bytes_text(double bytes);                           // 1.2 GiB
std::string percent_text(double part, double whole);            // 61%
std::string counted(std::size_t count, std::string_view noun);  // 1 file, 2 files
std::string ranges_text(std::vector<std::uint32_t> numbers);    // 0, 1, 4-9
std::string listed(std::string_view noun, std::vector<std::uint32_t> numbers);  // ranks 0, 1, 4-9
std::string names_text(const std::set<std::string>& names);  // n1, n2, n3, n4 and 28 more
std::string capitalised(std::string text);

}  // namespace pysample::analysis
