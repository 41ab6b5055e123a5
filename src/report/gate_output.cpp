// A gate's answer as a sentence, and a comparison as Markdown for a pull request.
#include <fmt/ranges.h>

#include "pysample/analysis/wording.hpp"
#include "pysample/profile/text.hpp"
#include "pysample/report/comparison.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;
using Verdict = Gate::Verdict;

constexpr std::size_t kMarkdownLines = 5;

std::string subject_of(const Limit& limit, const Comparison& comparison) {
  if (limit.figure == Limit::Figure::Wall)
    return comparison.unit == Comparison::Unit::Samples ? "the number of samples" : "the wall time";
  if (limit.figure == Limit::Figure::Memory) return "the peak of memory";
  return limit.figure == Limit::Figure::Task ? "the task " + limit.name : limit.name;
}

std::string describe_check(const Gate::Check& check, const Comparison& comparison) {
  const auto& [likely, low, high, has_repeats] = check.growth;
  std::string text = fmt::format("{} {} by {:.1f}%", subject_of(check.limit, comparison),
                                 likely < 0 ? "fell" : "grew", 100 * std::abs(likely));
  if (has_repeats)
    text += fmt::format(" in the best runs ({:+.1f}% to {:+.1f}%)", 100 * low, 100 * high);
  if (likely < 0 && check.verdict == Verdict::Pass) return text;
  const char* relation = check.verdict == Verdict::Fail   ? "which is above"
                         : check.verdict == Verdict::Pass ? "which is within"
                                                          : "which cannot be told from 0% or from";
  return fmt::format("{}, {} {:g}%", text, relation, check.limit.percent);
}

// A backslash makes any punctuation plain text.
std::string markdown_text(std::string_view bytes) {
  std::string text;
  for (const char letter : profile::printable(bytes)) {
    if (std::string_view("\\`*_[]<>|#@&~$!").find(letter) != std::string_view::npos) text += '\\';
    text += letter;
  }
  return text;
}

}  // namespace

const char* verdict_name(Verdict verdict) {
  return verdict == Verdict::Pass ? "pass" : verdict == Verdict::Fail ? "fail" : "too noisy";
}

std::string gate_sentence(const Gate& gate, const Comparison& comparison) {
  if (!gate.failure.empty())
    return fmt::format("Fail: {}, so its time proves nothing.", gate.failure);
  std::vector<std::string> parts;
  for (const Gate::Check& check : gate.checks) {
    if (check.verdict == gate.verdict) parts.push_back(describe_check(check, comparison));
  }
  std::string text =
      fmt::format("{}: {}.", capitalised(verdict_name(gate.verdict)), fmt::join(parts, "; "));
  if (gate.line)
    text += fmt::format(" The line that grew most is {}, by {}.",
                        gate.line->site.name_with_callee(), seconds_text(gate.line->change.step()));
  return gate.verdict == Verdict::TooNoisy
             ? text + " More repeats, or a quieter machine, would tell."
             : text;
}

std::string comparison_markdown(const Comparison& comparison, const Gate* gate) {
  if (gate != nullptr && comparison.runs.empty())
    return fmt::format("**{}**\n", markdown_text(gate_sentence(*gate, comparison)));
  std::string text = fmt::format("**{}**\n\n| | {} | {} | change |\n|---|--:|--:|--:|\n",
                                 markdown_text(verdict(comparison, gate)),
                                 markdown_text(comparison.runs.front().name),
                                 markdown_text(comparison.runs.back().name));
  const auto add = [&](const std::string& name, double before, double after,
                       std::string (*format)(double)) {
    text +=
        fmt::format("| {} | {} | {} | {} |\n", markdown_text(name), format(before), format(after),
                    before > 0 ? fmt::format("{:+.0f}%", 100 * (after / before - 1)) : "new");
  };
  if (comparison.unit == Comparison::Unit::Seconds)
    add("wall time", comparison.wall.seconds.front(), comparison.wall.seconds.back(), seconds_text);
  if (const auto& peak = comparison.peak)
    add("peak memory", peak->peak_bytes.front(), peak->peak_bytes.back(), bytes_text);
  for (const Gate::Check& check : gate != nullptr ? gate->checks : std::vector<Gate::Check>()) {
    if (!check.limit.name.empty())
      add(subject_of(check.limit, comparison), check.before, check.after, seconds_text);
  }
  for (const auto& [site, change] : first_of(comparison.lines, kMarkdownLines)) {
    if (change.is_clear)
      add(site.name_with_callee(), change.seconds.front(), change.seconds.back(), seconds_text);
  }
  return text;
}

}  // namespace pysample::reporting
