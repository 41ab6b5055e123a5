// Users' scripts rely on these keys: add new ones, but never rename or remove one.
#include "diff_js.hpp"
#include "html_page.hpp"
#include "pysample/report/comparison.hpp"
#include "pysample/report/html.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

constexpr std::size_t kMaxFunctions = 1000;

Json change_json(const Change& change) {
  Json seconds = Json::array();
  for (const double value : change.seconds) seconds.push_back(rounded(value));
  return {
      {"seconds", seconds}, {"change_s", rounded(change.step())}, {"significant", change.is_clear}};
}

Json to_json(const Comparison& comparison) {
  Json result{{"verdict", verdict(comparison)},
              {"runs", Json::array()},
              {"wall", change_json(comparison.wall)},
              {"categories", Json::array()},
              {"functions", Json::array()}};
  for (const Run& run : comparison.runs)
    result["runs"].push_back(
        {{"path", profile::valid_utf8(run.name)},
         {"ranks", run.ranks},
         {"wall_s", rounded(run.wall)},
         {"speedup", rounded_or_null(run.speedup)},
         {"scaling_efficiency", rounded_or_null(run.scaling_efficiency)},
         {"efficiency", efficiency_json(run.efficiency)},
         {"gpu", run.gpu ? with_gpu_values(Json::object(), run.gpu->values) : Json()}});
  for (std::size_t index = 0; index < comparison.activities.size(); ++index) {
    result["categories"]
        .emplace_back(Json{{"category", kActivityNames.at(index).key},
                           {"label", kActivityNames.at(index).label}})
        .update(change_json(comparison.activities[index]));
  }
  for (const auto& [frame, self, total] :
       std::span(comparison.functions)
           .first(std::min(comparison.functions.size(), kMaxFunctions))) {
    result["functions"].push_back(
        {{"function", profile::valid_utf8(display_name(frame))},
         {"file", json_text(frame.file.empty() ? frame.library : frame.file)},
         {"line", frame.line},
         {"label", profile::printable(short_label(frame))},
         {"significant", self.is_clear || total.is_clear},
         {"self", change_json(self)},
         {"total", change_json(total)}});
  }
  return result;
}

}  // namespace

std::string comparison_json(const Comparison& comparison) {
  return to_json(comparison).dump(1) + '\n';
}

std::string comparison_html(const Comparison& comparison) {
  Json data = to_json(comparison);
  data["stacks"] = stacks_json(comparison.stacks);
  for (const double seconds : comparison.stack_seconds.front())
    data["before"].push_back(rounded(seconds));
  for (const double seconds : comparison.stack_seconds.back())
    data["after"].push_back(rounded(seconds));
  return html_page("Comparison", data, {assets::kDiffJs});
}

}  // namespace pysample::reporting
