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
  for (const analysis::RankWait& wait : waits.waits) {
    const std::size_t limit = std::max(kMaxListedRanks / waits.waits.size(), kLeastListLimit);
    const profile::RankList* ranks = wait.waits_for.get();
    Json& entry = result["waits"].emplace_back(common);
    entry.update({{"rank", wait.rank},
                  {"call", json_text(wait.call.function)},
                  {"method", json_text(wait.call.method)},
                  {"waits_for", ranks != nullptr
                                    ? Json(std::span(*ranks).first(std::min(ranks->size(), limit)))
                                    : Json()},
                  {"waits_for_count", ranks != nullptr ? Json(ranks->size()) : Json()},
                  {"tag", or_null(wait.call.tag)},
                  {"root", or_null(wait.call.root)},
                  {"bytes", or_null(wait.call.bytes)},
                  {"any_source", wait.call.from_any_source},
                  {"inferred", wait.is_inferred},
                  {"in_cycle", std::ranges::count(waits.cycle, wait.rank) > 0},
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
