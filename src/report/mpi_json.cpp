// Users' scripts rely on these keys: add new ones, but never rename or remove one.
#include "mpi_json.hpp"

#include <fmt/format.h>

namespace pysample::reporting {

Json with_mpi_cost(Json entry, const analysis::CallRow& row) {
  const analysis::MpiSiteCost& cost = row.mpi;
  entry["method"] = json_text(cost.method);
  entry["wait_s"] = cost.is_split_known ? Json(rounded(cost.wait)) : Json();
  entry["transfer_s"] =
      cost.is_split_known ? Json(rounded(std::max(0.0, row.seconds - cost.wait))) : Json();
  entry["inferred"] = row.is_split_inferred();
  entry["longest_s"] = cost.longest > 0 ? Json(rounded(cost.longest)) : Json();
  entry["bytes"] = row.mean_bytes() ? Json(std::llround(row.mean_bytes().value_or(0))) : Json();
  return entry;
}

void add_mpi_counts(const analysis::Job& job, const Json& job_id, Json& result) {
  const auto counts = job.mpi_counts();
  if (!counts) return;
  for (const auto& [name, total] : analysis::count_rows(*counts)) {
    result["mpi_calls"].push_back({{"job", job_id},
                                   {"call", profile::valid_utf8(name)},
                                   {"calls", total.count},
                                   {"bytes", total.bytes}});
  }
  for (const auto& [bits, total] : counts->sizes) {
    const auto [least, most] = profile::size_range(bits);
    result["message_sizes"].push_back({{"job", job_id},
                                       {"min_bytes", least},
                                       {"max_bytes", most},
                                       {"count", total.count},
                                       {"bytes", total.bytes}});
  }
}

void add_waits(const analysis::Waits& waits, const Json& common, Json& result) {
  // Half of a large job may wait for the other half. So the lists together hold at most this many
  // ranks, though each may hold a few.
  constexpr std::size_t kMaxListedRanks = 300'000;
  constexpr std::size_t kLeastListLimit = 16;
  const std::set<std::uint32_t> cycle(waits.cycle.begin(), waits.cycle.end());
  for (const analysis::RankWait& wait : waits.waits) {
    const std::size_t limit = std::max(kMaxListedRanks / waits.waits.size(), kLeastListLimit);
    Json ranks, count;
    if (wait.waits_for) {
      const bool lists_itself = wait.call.from_any_source && !wait.call.members.empty() &&
                                std::ranges::binary_search(*wait.waits_for, wait.rank);
      ranks = Json::array();
      for (const std::uint32_t rank : *wait.waits_for) {
        if (ranks.size() == limit) break;
        if (!lists_itself || rank != wait.rank) ranks.push_back(rank);
      }
      count = wait.waits_for->size() - (lists_itself ? 1 : 0);
    }
    Json& entry = result["waits"].emplace_back(common);
    entry.update({{"rank", wait.rank},
                  {"call", json_text(wait.call.function)},
                  {"method", json_text(wait.call.method)},
                  {"waits_for", ranks},
                  {"waits_for_count", count},
                  {"tag", or_null(wait.call.tag)},
                  {"root", or_null(wait.call.root)},
                  {"bytes", or_null(wait.call.bytes)},
                  {"any_source", wait.call.from_any_source},
                  {"inferred", wait.is_inferred},
                  {"in_cycle", cycle.contains(wait.rank)},
                  {"file", json_text(wait.site.file)},
                  {"line", wait.site.file.empty() ? Json() : Json(wait.site.line)}});
  }
}

void append_messages(const analysis::Job& job, const Json& job_id, std::string& text) {
  const std::string id = job_id.dump();
  for (const analysis::MessageRow& row : message_rows(job)) {
    fmt::format_to(std::back_inserter(text),
                   ",\n  "
                   R"({{"job": {}, "source": {}, "destination": {}, "count": {}, "bytes": {}}})",
                   id, row.source, row.destination, row.sent.count, row.sent.bytes);
  }
}

}  // namespace pysample::reporting
