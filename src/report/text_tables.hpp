// What the tables of the text report share.
#pragma once

#include <fmt/format.h>

#include <span>

#include "pysample/analysis/report.hpp"

namespace pysample::reporting {

// This keeps a report of many jobs to a few screens.
inline constexpr std::size_t kMaxJobSections = 8;

template <typename T>
std::span<const T> first_of(const std::vector<T>& all, std::size_t count) {
  return std::span(all).first(std::min(all.size(), count));
}

inline std::string seconds_cell(double seconds) {
  return fmt::format("{:.{}f}", seconds, seconds < 100 ? 2 : 0);
}

// Such as "MPI_Recv at x.py:12".
inline std::string call_label(const analysis::Report& report, const analysis::CallRow& row,
                              const std::string& call) {
  return fmt::format("{}{}{}", call, row.site.file.empty() ? "" : " at " + row.site.place(),
                     report.jobs.size() > 1 ? fmt::format(", job {}", row.job + 1) : "");
}

}  // namespace pysample::reporting
