// What the tables of the text report share.
#pragma once

#include <fmt/format.h>

#include <span>

#include "pysample/analysis/report.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

using Rows = std::vector<TextPage::Row>;

// This keeps a report of many jobs to a few screens.
inline constexpr std::size_t kMaxJobSections = 8;

template <typename T>
std::span<const T> first_of(const std::vector<T>& all, std::size_t count) {
  return std::span(all).first(std::min(all.size(), count));
}

inline std::string seconds_cell(double seconds) {
  return fmt::format("{:.{}f}", seconds, seconds < 100 ? 2 : 0);
}

// A column of unknown time is shown only if that time does not round to 0%.
inline bool is_worth_a_column(double unknown, double whole) { return unknown > 0.005 * whole; }

inline void drop_column(Rows& rows, std::ptrdiff_t column) {
  for (TextPage::Row& row : rows) row.erase(row.begin() + column);
}

// Such as "MPI_Recv at x.py:12".
inline std::string call_label(const analysis::Report& report, const analysis::CallRow& row,
                              const std::string& call) {
  return fmt::format("{}{}{}", call, row.site.file.empty() ? "" : " at " + row.site.place(),
                     report.jobs.size() > 1 ? fmt::format(", job {}", row.job + 1) : "");
}

}  // namespace pysample::reporting
