#include "page_summary.hpp"

#include <fmt/ranges.h>

#include "mpi_json.hpp"
#include "packed_numbers.hpp"
#include "pysample/analysis/wording.hpp"
#include "steps_output.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

constexpr std::size_t kMaxJobsOnPage = 8;
constexpr std::size_t kMaxCallsOnPage = 200;
constexpr std::size_t kMaxChainsOnPage = 12;
constexpr std::size_t kMaxPairsOnPage = 200;
// A chain is shown if it has this share of the time of its job's longest chain.
constexpr double kLeastChainShare = 0.02;
// With more ranks, a cell of the matrix stands for a block of them, and so keeps a few pixels.
constexpr std::uint32_t kMaxMatrixSide = 128;

Json chains_json(const Job& job) {
  Json chains = Json::array();
  const std::vector<WaitChain> all = wait_chains(job.ledger);
  for (const WaitChain& chain : all) {
    if (chains.size() == kMaxChainsOnPage || chain.seconds < kLeastChainShare * all.front().seconds)
      break;
    chains.push_back({{"seconds", rounded(chain.seconds)},
                      {"waiters", listed("rank", chain.waiters)},
                      {"wait", site_json(chain.wait)},
                      {"passedOn", chain.is_passed_on},
                      {"late", listed("rank", chain.late_ranks)},
                      {"cause", site_json(chain.cause)},
                      {"inferred", chain.is_inferred}});
  }
  return chains;
}

Json messages_json(const Job& job) {
  const auto counts = job.mpi_counts();
  if (!counts) return nullptr;
  Json result{
      {"complete", counts->is_complete}, {"sizes", Json::array()}, {"pairs", Json::array()}};
  for (const auto& [bits, total] : counts->sizes) {
    const auto [least, most] = profile::size_range(bits);
    result["sizes"].push_back(
        {{"least", least}, {"most", most}, {"count", total.count}, {"bytes", total.bytes}});
  }
  const std::vector<MessageRow> pairs = message_rows(job);
  std::uint64_t ranks = std::max(job.world_size(), 1U);
  for (const MessageRow& pair : pairs)
    ranks = std::max(ranks, std::uint64_t{std::max(pair.source, pair.destination)} + 1);
  const std::uint64_t block = (ranks + kMaxMatrixSide - 1) / kMaxMatrixSide;
  const std::uint64_t side = (ranks + block - 1) / block;
  std::vector<std::array<double, 2>> cells(side * side);
  for (const auto& [source, destination, sent] : pairs) {
    auto& [count, bytes] = cells[source / block * side + destination / block];
    count += static_cast<double>(sent.count);
    bytes += static_cast<double>(sent.bytes);
    if (result["pairs"].size() < kMaxPairsOnPage)
      result["pairs"].push_back({source, destination, sent.count, sent.bytes});
  }
  PackedNumbers matrix;
  for (const auto& cell : cells) {
    for (const double value : cell) matrix.add_rounded(value);
  }
  result.update(
      {{"pairCount", pairs.size()}, {"ranks", ranks}, {"block", block}, {"matrix", matrix.text()}});
  return result;
}

std::span<const Job> jobs_on_page(const Report& report) {
  return std::span(report.jobs).first(std::min(report.jobs.size(), kMaxJobsOnPage));
}

}  // namespace

Json site_json(const Site& site) {
  return {{"label", profile::printable(site.name())},
          {"file", profile::valid_utf8(site.file)},
          {"line", site.line},
          {"call", profile::printable(site.call)}};
}

Json job_summaries_json(const Report& report) {
  Json jobs = Json::array();
  for (const Job& job : jobs_on_page(report)) {
    const auto& command = job.ranks.front().main_process().process.command;
    jobs.push_back(
        {{"command", profile::printable(fmt::to_string(fmt::join(command, " ")))},
         {"size", counted(job.ranks.size(), job.has_launcher() ? "rank" : "program")},
         {"real", job.real_seconds()},
         {"cpu",
          (job.total(profile::Counter::UserTime) + job.total(profile::Counter::SystemTime)) / 1e6},
         {"blindSpots", blind_spots(job)},
         {"efficiency", efficiency_json(job.ranks.size() > 1 ? job.efficiency() : std::nullopt)}});
  }
  return jobs;
}

Json page_findings_json(const Report& report) {
  Json findings = Json::array();
  for (const Finding& finding : report.findings) {
    findings.push_back({{"kind", finding.kind},
                        {"message", profile::printable(finding.message)},
                        {"remedy", profile::printable(finding.remedy)},
                        {"pattern", finding.pattern},
                        {"source", profile::printable(finding.source)},
                        {"rewrite", finding.rewrite},
                        {"saving", finding.saving},
                        {"ranks", finding.ranks},
                        {"jobs", finding.jobs},
                        {"file", profile::valid_utf8(finding.site.file)},
                        {"line", finding.site.line}});
  }
  return findings;
}

Json page_what_if_json(const Report& report) {
  Json choices = Json::array();
  for (const WhatIfChoice& choice : report.what_if_choices) {
    Json& entry =
        choices.emplace_back(Json{{"site", site_json(choice.site)}, {"isLine", choice.is_line}});
    for (const auto& [factor, prediction, next] : choice.outcomes) {
      const auto& range = prediction.range;
      entry["outcomes"].push_back(
          {{"factor", factor},
           {"wall", rounded(prediction.wall)},
           {"range", range ? Json{rounded(range->likely), rounded(range->low), rounded(range->high)}
                           : Json()},
           {"note", profile::printable(prediction.note)},
           {"next", profile::printable(next)}});
    }
  }
  return choices;
}

Json page_loops_json(const Report& report) {
  Json loops = Json::array();
  for (const Job& job : jobs_on_page(report)) {
    for (const LoopSteps& loop : loop_rows(job)) {
      Json& entry = loops.emplace_back(with_pace({{"site", site_json(loop.site)},
                                                  {"job", job.index},
                                                  {"curve", Json::array()},
                                                  {"slowest", Json::array()}},
                                                 loop.pace));
      entry["hasTrend"] = loop.pace.has_trend();
      for (const Stretch& stretch : loop.curve)
        entry["curve"].push_back({{"first", stretch.first},
                                  {"count", stretch.count},
                                  {"start", rounded(stretch.start)},
                                  {"seconds", rounded(stretch.seconds)}});
      for (const SlowStep& step : loop.slowest)
        entry["slowest"].push_back({{"index", step.index},
                                    {"start", rounded(step.start)},
                                    {"seconds", rounded(step.seconds)},
                                    {"site", site_json(step.site)},
                                    {"rank", or_null(step.rank)}});
    }
  }
  return loops;
}

Json page_mpi_json(const Report& report) {
  Json result{{"calls", Json::array()}, {"jobs", Json::array()}};
  for (const CallRow& row : call_rows(report.jobs, Activity::Mpi)) {
    if (result["calls"].size() == kMaxCallsOnPage) break;
    result["calls"].push_back(with_mpi_cost(
        {{"site", site_json(row.site)}, {"job", row.job}, {"seconds", rounded(row.seconds)}}, row));
  }
  for (const Job& job : jobs_on_page(report))
    result["jobs"].push_back({{"chains", chains_json(job)}, {"messages", messages_json(job)}});
  return result;
}

}  // namespace pysample::reporting
