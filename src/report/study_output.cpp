#include "study_output.hpp"

#include "pysample/analysis/wording.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;
using Value = Study::Value;

constexpr std::array kKindNames{"ranks", "workers", "size", "setting"};
constexpr std::size_t kMaxStudyLines = 1000;
// A line that never has this share of the time is left out of the text.
constexpr double kLeastShareOfStudyLine = 0.01;

std::string number_text(double number) {
  return fmt::format("{:.{}f}", number, number < 10 ? 2 : number < 100 ? 1 : 0);
}

std::string spread_text(const Spread& spread, double scale = 1, const char* unit = "") {
  const double mean = scale * spread.mean;
  const int digits = *unit == '%' || mean >= 100 ? 0 : mean >= 10 ? 1 : 2;
  return fmt::format(
      "{:.{}f}{}{}", mean, digits, unit,
      spread.deviation ? fmt::format(" ±{:.{}f}", scale * *spread.deviation, digits) : "");
}

void write_values(const Study& study, TextPage& page) {
  std::vector<TextPage::Row> rows{{study.parameter, "wall s", "start-up s"}};
  const bool has_speedup = study.kind != Study::Kind::Size;
  if (has_speedup) rows[0].emplace_back("speed-up");
  if (study.adds_cores()) rows[0].emplace_back("efficiency");
  rows[0].insert(rows[0].end(), {"throughput", "peak", ""});
  for (const Value& value : study.values) {
    TextPage::Row& row = rows.emplace_back();
    row = {value.text, spread_text(value.wall), seconds_cell(value.startup)};
    if (has_speedup) row.push_back(spread_text(value.speedup));
    if (study.adds_cores()) row.push_back(spread_text(value.efficiency, 100, "%"));
    row.insert(row.end(), {spread_text(value.throughput), bytes_text(value.peak_bytes),
                           value.is_starved ? "waits for cores" : ""});
  }
  page.line("");
  page.table(rows, rows[0].size() - 1);
  std::string note = fmt::format("Throughput is in {}, without start-up.", study.throughput_unit);
  if (study.values.front().wall.deviation) note += " ± is the standard deviation of the repeats.";
  if (study.adds_cores())
    note += study.is_weak ? " The problem is taken to grow in step with the cores."
                          : " The problem is taken to keep its size; if it grows, give --weak.";
  if (!study.adds_cores() && study.values.front().number > 0) {
    note += study.kind == Study::Kind::Size
                ? " The work is taken to grow with the value; if it does not, give --same-work."
                : " The work is taken to stay the same; if the value is a size, give --size.";
  }
  page.paragraph(note);
}

void write_losses(const Study& study, std::size_t count, TextPage& page) {
  const Value &first = study.values.front(), &last = study.values.back();
  page.heading(
      fmt::format("Lines by their loss at {} = {}, in seconds; a wait counts for its cause",
                  study.parameter, last.text));
  std::vector<TextPage::Row> rows(1);
  for (const Value& value : study.values) rows[0].push_back(value.text);
  rows[0].insert(rows[0].end(), {"loss", "grows as", "line"});
  std::vector<Study::Line> lines = study.lines;
  for (const auto& [name, part] :
       {std::pair{"[start-up]", &Value::startup}, {"[waiting for a core]", &Value::core_wait}}) {
    Study::Line& line = lines.emplace_back(Study::Line{{name}});
    for (const Value& value : study.values) line.seconds.push_back(value.*part);
    line.loss = last.*part - first.*part * last.ideal;
  }
  std::ranges::stable_sort(lines, std::greater(), &Study::Line::loss);
  std::erase_if(lines, [&](const Study::Line& line) {
    return std::ranges::equal(line.seconds, study.values, [](double seconds, const Value& value) {
      return seconds < kLeastShareOfStudyLine * value.wall.mean;
    });
  });
  for (const Study::Line& line : first_of(lines, count)) {
    TextPage::Row& row = rows.emplace_back();
    std::ranges::transform(line.seconds, std::back_inserter(row), seconds_cell);
    row.insert(row.end(),
               {fmt::format("{:+.2f}", std::abs(line.loss) < 0.005 ? 0.0 : line.loss), line.growth,
                line.site.file.empty() ? line.site.function : line.site.name_with_callee()});
  }
  page.table(rows, rows[0].size() - 2);
  page.paragraph(fmt::format("The loss is the time beyond {}that at {} = {}.",
                             last.ideal == 1 ? "" : fmt::format("{:.3g} times ", last.ideal),
                             study.parameter, first.text));
}

void write_forecasts(const Study& study, TextPage& page) {
  if (!study.forecasts.empty()) page.heading("Prediction");
  for (std::size_t index = 0; index < study.forecasts.size(); ++index) {
    const Study::Forecast& forecast = study.forecasts[index];
    std::string text = fmt::format("{} = {:g}: ", study.parameter, forecast.value);
    if (const auto& wall = forecast.wall) {
      text += fmt::format("about {} ({} to {}).", seconds_text(wall->likely),
                          seconds_text(wall->low), seconds_text(wall->high));
      const auto line = std::ranges::max_element(
          study.lines, {}, [&](const Study::Line& one) { return one.predicted[index]; });
      if (line != study.lines.end() && line->predicted[index])
        text += fmt::format(" The longest line is then {}, with {}.", line->site.name(),
                            seconds_text(line->predicted[index].value_or(0)));
    } else {
      text += "unknown.";
    }
    page.paragraph(forecast.note.empty() ? text : text + ' ' + forecast.note);
  }
}

Json value_json(const Value& value) {
  if (value.number == 0) return profile::valid_utf8(value.text);
  const bool is_whole = value.number == std::floor(value.number) && value.number < 1e15;
  return is_whole ? Json(std::llround(value.number)) : Json(value.number);
}

}  // namespace

std::string study_verdict(const Study& study) {
  const Value &first = study.values.front(), &best = study.values[study.best];
  const std::string at = fmt::format("{} = {}", study.parameter, best.text);
  const bool is_largest =
      best.number > 0 && std::ranges::max(study.values, {}, &Value::number).number == best.number;
  if (study.kind == Study::Kind::Size) {
    return fmt::format("Throughput {} {}: {} {}.",
                       is_largest ? "still rises at" : "gains nothing past", at,
                       number_text(best.throughput.mean), study.throughput_unit);
  }
  const char* lead = !study.adds_cores() ? "No run is clearly faster than that with"
                     : is_largest        ? "It still gains at"
                                         : "Gains stop at";
  if (study.best == 0) return fmt::format("{} {}: {}.", lead, at, seconds_text(best.wall.mean));
  return fmt::format("{} {}: {}, a speed-up of {} over {} = {}.", lead, at,
                     seconds_text(best.wall.mean), number_text(best.speedup.mean), study.parameter,
                     first.text);
}

void write_study(const Study& study, std::size_t rows, TextPage& page) {
  write_values(study, page);
  write_losses(study, rows, page);
  write_forecasts(study, page);
}

void write_request(const Study& study, TextPage& page) {
  if (study.request.lines.empty()) return;
  page.heading("What to request");
  page.paragraph(fmt::format("For {}:", study.request.reason));
  for (const std::string& line : study.request.lines) page.line(line);
}

Json study_json(const Study& study) {
  Json result{{"parameter", profile::valid_utf8(study.parameter)},
              {"kind", kKindNames.at(static_cast<std::size_t>(study.kind))},
              {"weak", study.is_weak},
              {"best", value_json(study.values[study.best])},
              {"throughput_unit", profile::valid_utf8(study.throughput_unit)},
              {"request", study.request.lines},
              {"request_for", json_text(study.request.reason)},
              {"predicted", Json::array()},
              {"lines", Json::array()}};
  for (const Value& value : study.values) {
    result["values"].push_back(value_json(value));
    for (const auto& [key, spread] : {std::pair{"wall_s", &Value::wall},
                                      {"speedup", &Value::speedup},
                                      {"efficiency", &Value::efficiency},
                                      {"throughput", &Value::throughput}}) {
      const bool applies = spread != &Value::efficiency || study.adds_cores();
      result[key].push_back(applies ? Json(rounded((value.*spread).mean)) : Json());
      result[std::string(key) + "_spread"].push_back(
          applies ? rounded_or_null((value.*spread).deviation) : Json());
    }
    result["ideal_s"].push_back(rounded(value.ideal * study.values.front().wall.mean));
    result["startup_s"].push_back(rounded(value.startup));
    result["core_wait_s"].push_back(rounded(value.core_wait));
    result["starved"].push_back(value.is_starved);
  }
  for (const auto& [value, wall, peak_bytes, note] : study.forecasts) {
    result["predicted"].push_back({{"value", value_json({.number = value})},
                                   {"wall_s", wall ? Json(rounded(wall->likely)) : Json()},
                                   {"low_s", wall ? Json(rounded(wall->low)) : Json()},
                                   {"high_s", wall ? Json(rounded(wall->high)) : Json()},
                                   {"note", json_text(note)}});
  }
  for (const Study::Line& line : first_of(study.lines, kMaxStudyLines)) {
    Json& entry = result["lines"].emplace_back(with_site({{"callee", json_text(line.site.callee)},
                                                          {"loss_s", rounded(line.loss)},
                                                          {"growth", json_text(line.growth)},
                                                          {"predicted_s", Json::array()}},
                                                         line.site));
    for (const double seconds : line.seconds) entry["seconds"].push_back(rounded(seconds));
    for (const auto& seconds : line.predicted)
      entry["predicted_s"].push_back(rounded_or_null(seconds));
  }
  return result;
}

}  // namespace pysample::reporting
