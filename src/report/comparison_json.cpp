// Users' scripts rely on these keys: add new ones, but never rename or remove one.
#include "diff_js.hpp"
#include "html_page.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/report/comparison.hpp"
#include "pysample/report/html.hpp"
#include "steps_output.hpp"
#include "study_output.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

constexpr std::size_t kMaxFunctions = 1000;

constexpr std::array kUnitNames{"seconds", "samples", "percent"};

Json change_to_json(const Change& change, bool is_in_seconds) {
  Json values = Json::array();
  for (const double value : change.seconds) values.push_back(rounded(value));
  return {{"seconds", is_in_seconds ? values : Json(values.size(), Json())},
          {"change_s", is_in_seconds ? Json(rounded(change.step())) : Json()},
          {"values", values},
          {"change", rounded(change.step())},
          {"significant", change.is_clear}};
}

Json memory_change_json(const MemoryChange& change) {
  const auto whole = [](const std::vector<double>& by_run) {
    Json values = Json::array();
    for (const double bytes : by_run) values.push_back(std::llround(bytes));
    return values;
  };
  return {{"peak_bytes", whole(change.peak_bytes)},
          {"live_bytes", whole(change.live_bytes)},
          {"allocated_bytes", whole(change.allocated_bytes)},
          {"change_bytes", std::llround(change.step())},
          {"significant", change.is_clear}};
}

void add_memory_changes(const std::vector<MemoryChange>& changes, Json& result) {
  result["memory"] = changes.empty() ? Json() : memory_change_json(changes.front());
  result["allocations"] = Json::array();
  for (std::size_t index = 1; index < std::min(changes.size(), kMaxFunctions); ++index) {
    const Site& site = changes[index].site;
    result["allocations"]
        .emplace_back(Json{{"function", json_text(site.function)},
                           {"file", json_text(site.file)},
                           {"line", site.line == 0 ? Json() : Json(site.line)},
                           {"label", profile::printable(site.name())}})
        .update(memory_change_json(changes[index]));
  }
}

Json run_json(const Comparison& comparison, std::size_t index) {
  const Run& run = comparison.runs[index];
  const auto& study = comparison.study;
  const auto scaling = [&](Spread Study::Value::*figure) {
    return study && study->adds_cores() ? Json(rounded((study->values[index].*figure).mean))
                                        : Json();
  };
  const auto failed = std::ranges::find_if(
      run.repeats, [](const Repeat& repeat) { return !repeat.failure.empty(); });
  Json entry{{"path", profile::valid_utf8(run.name)},
             {"ranks", run.ranks},
             {"jobs", run.jobs},
             {"estimated", run.is_estimated},
             {"wall_s", run.lacks_times ? Json() : Json(rounded(run.wall))},
             {"repeats_s", Json::array()},
             {"peak_rss_bytes",
              comparison.peak ? Json(std::llround(comparison.peak->peak_bytes[index])) : Json()},
             {"failure", json_text(run.failure())},
             {"speedup", scaling(&Study::Value::speedup)},
             {"scaling_efficiency", scaling(&Study::Value::efficiency)},
             {"efficiency", efficiency_json(run.efficiency)},
             {"gpu", run.gpu ? with_gpu_values(Json::object(), run.gpu->values) : Json()}};
  for (const Repeat& repeat : run.repeats) entry["repeats_s"].push_back(rounded(repeat.wall));
  entry.update(exit_json(run.repeats.empty()
                             ? std::nullopt
                             : (failed != run.repeats.end() ? *failed : run.repeats[0]).exit));
  return entry;
}

Json gate_json(const Gate& gate) {
  constexpr std::array kFigureNames{"wall", "memory", "task", "function"};
  Json result{{"verdict", verdict_name(gate.verdict)},
              {"failure", json_text(gate.failure)},
              {"line", gate.line ? with_site(Json::object(), gate.line->site) : Json()},
              {"checks", Json::array()}};
  for (const auto& [limit, before, after, growth, verdict] : gate.checks) {
    result["checks"].push_back(
        {{"figure", kFigureNames.at(static_cast<std::size_t>(limit.figure))},
         {"name", json_text(limit.name)},
         {"limit_percent", limit.percent},
         {"values", {rounded(before), rounded(after)}},
         {"percent", rounded(100 * growth.likely)},
         {"low_percent", growth.has_repeats ? Json(rounded(100 * growth.low)) : Json()},
         {"high_percent", growth.has_repeats ? Json(rounded(100 * growth.high)) : Json()},
         {"verdict", verdict_name(verdict)}});
  }
  return result;
}

Json to_json(const Comparison& comparison, const Gate* gate) {
  const auto change_json = [&](const Change& change) {
    return change_to_json(change, comparison.unit == Comparison::Unit::Seconds);
  };
  Json result{{"verdict", profile::valid_utf8(verdict(comparison, gate))},
              {"gate", gate != nullptr ? gate_json(*gate) : Json()},
              {"scaling", comparison.study ? study_json(*comparison.study) : Json()},
              {"lines", Json::array()},
              {"steps", Json::array()},
              {"tasks", Json::array()},
              {"unit", kUnitNames.at(static_cast<std::size_t>(comparison.unit))},
              {"runs", Json::array()},
              {"left_out", Json::array()},
              {"wall", change_json(comparison.wall)},
              {"categories", Json::array()},
              {"functions", Json::array()}};
  for (std::size_t index = 0; index < comparison.runs.size(); ++index)
    result["runs"].push_back(run_json(comparison, index));
  for (const std::string& run : comparison.left_out)
    result["left_out"].push_back(profile::printable(run));
  for (const auto& [site, change] :
       std::span(comparison.lines).first(std::min(comparison.lines.size(), kMaxFunctions)))
    result["lines"].push_back(with_site(change_json(change), site));
  for (const PaceChange& change : comparison.paces) {
    Json& entry = result[change.is_task ? "tasks" : "steps"].emplace_back(
        Json{{"name", profile::valid_utf8(change.name)}});
    for (const Pace& pace : change.paces) entry["runs"].push_back(with_pace(Json::object(), pace));
  }
  for (std::size_t index = 0; index < comparison.activities.size(); ++index) {
    result["categories"]
        .emplace_back(Json{{"category", kActivityNames.at(index).key},
                           {"label", kActivityNames.at(index).label},
                           {"unclear", comparison.activities[index].is_in_doubt}})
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
  add_memory_changes(comparison.memory, result);
  return result;
}

// Leaves at most kMaxPageNodes stacks. The time of the others goes to their callers.
profile::Stacks merge_short_calls(const profile::Stacks& all, std::vector<double>& before,
                                  std::vector<double>& after) {
  if (all.nodes.size() <= kMaxPageNodes) return all;
  std::vector<double> totals(all.nodes.size());
  for (std::size_t node = totals.size() - 1; node > 0; --node)
    totals[all.nodes[node].parent] += totals[node] += before[node] + after[node];
  std::vector<double> sorted = totals;
  std::ranges::nth_element(sorted, sorted.begin() + kMaxPageNodes, std::greater());
  profile::Stacks kept{all.frames};
  std::vector<profile::StackId> places(totals.size());
  for (std::size_t node = 1; node < totals.size(); ++node) {
    places[node] = places[all.nodes[node].parent];
    if (totals[node] > sorted[kMaxPageNodes]) {
      kept.nodes.push_back({places[node], all.nodes[node].frame});
      places[node] = static_cast<profile::StackId>(kept.nodes.size() - 1);
    }
    // A stack's place is never after the stack itself, so the sums can use the same lists.
    for (std::vector<double>* seconds : {&before, &after})
      (*seconds)[places[node]] += std::exchange((*seconds)[node], 0);
  }
  before.resize(kept.nodes.size());
  after.resize(kept.nodes.size());
  return kept;
}

}  // namespace

std::string comparison_json(const Comparison& comparison, const Gate* gate) {
  return to_json(comparison, gate).dump(1) + '\n';
}

std::string lone_gate_json(const Gate& gate) {
  return Json{{"verdict", profile::valid_utf8(gate_sentence(gate, {}))}, {"gate", gate_json(gate)}}
             .dump(1) +
         '\n';
}

std::string comparison_html(const Comparison& comparison, const Gate* gate, const View& view) {
  Json data = to_json(comparison, gate);
  std::vector<double> before = comparison.stack_seconds.front();
  std::vector<double> after = comparison.stack_seconds.back();
  const profile::Stacks stacks = merge_short_calls(comparison.stacks, before, after);
  data["stacks"] = Json::parse(exporting::stacks_json(stacks, view.own));
  data["view"] = profile::printable(view.describe());
  data["hasMergedCalls"] = stacks.nodes.size() < comparison.stacks.nodes.size();
  for (const double seconds : before) data["before"].push_back(rounded(seconds));
  for (const double seconds : after) data["after"].push_back(rounded(seconds));
  return html_page("Comparison", data, assets::kDiffJs);
}

}  // namespace pysample::reporting
