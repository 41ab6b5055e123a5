// What the JSON outputs share. The library's header is slow to compile, so few files include it.
#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include "pysample/analysis/gpu.hpp"
#include "pysample/analysis/report.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::reporting {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// An empty text becomes null.
inline Json json_text(std::string_view bytes) {
  return bytes.empty() ? Json() : Json(profile::valid_utf8(bytes));
}

inline Json with_site(Json entry, const analysis::Site& site) {
  entry["function"] = json_text(site.function);
  entry["file"] = json_text(site.file);
  entry["line"] = site.file.empty() ? Json() : Json(site.line);
  return entry;
}

// Rounds to six decimals, which hides the rounding errors of floating-point sums.
inline double rounded(double seconds) { return std::round(seconds * 1e6) / 1e6; }

inline Json rounded_or_null(std::optional<double> value) {
  return value ? Json(rounded(*value)) : Json();
}

inline Json exit_json(const std::optional<profile::CommandExit>& exit) {
  return {{"exit_status", exit && exit->signal == 0 ? Json(exit->status) : Json()},
          {"signal", exit && exit->signal != 0 ? Json(exit->signal) : Json()}};
}

inline Json efficiency_json(const std::optional<analysis::Efficiency>& efficiency) {
  Json result;
  const auto add = [&](const std::string& key, analysis::Ratio analysis::Efficiency::*part) {
    const analysis::Ratio ratio = efficiency.value_or(analysis::Efficiency()).*part;
    result[key] = efficiency ? rounded_or_null(ratio.value()) : Json();
    result[key + "_low"] = efficiency ? Json(rounded(ratio.low)) : Json();
    result[key + "_high"] = efficiency ? Json(rounded(ratio.high)) : Json();
  };
  add("parallel", &analysis::Efficiency::parallel);
  add("load_balance", &analysis::Efficiency::load_balance);
  add("communication", &analysis::Efficiency::communication);
  result["serialisation"] = efficiency ? rounded_or_null(efficiency->serialisation) : Json();
  result["transfer"] = efficiency ? rounded_or_null(efficiency->transfer) : Json();
  return result;
}

inline Json with_gpu_values(Json entry, const profile::GpuValues& values) {
  for (std::size_t index = 0; index < profile::kGpuMetricCount; ++index) {
    const auto& value = values.values.at(index);
    entry[analysis::kGpuMetricNames.at(index).key] = value ? Json(rounded(*value)) : Json();
  }
  return entry;
}

inline Json json_texts(const std::vector<std::string>& all) {
  Json list = Json::array();
  for (const std::string& text : all) list.push_back(profile::valid_utf8(text));
  return list;
}

}  // namespace pysample::reporting
