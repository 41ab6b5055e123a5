#include "pysample/analysis/call_graph.hpp"

namespace pysample::analysis {

Cost& Cost::operator+=(const Cost& other) {
  primitive_calls += other.primitive_calls;
  calls += other.calls;
  self += other.self;
  waiting += other.waiting;
  unknown += other.unknown;
  cumulative += other.cumulative;
  critical += other.critical;
  return *this;
}

FunctionId CallGraph::intern(const FunctionKey& key) {
  const auto [entry, is_new] = ids_.try_emplace(key, static_cast<FunctionId>(functions_.size()));
  if (is_new) functions_.push_back({key});
  return entry->second;
}

void CallGraph::add(const CallGraph& other, bool builtins) {
  std::vector<std::optional<FunctionId>> ids;
  ids.reserve(other.functions_.size());
  for (const Function& function : other.functions_) {
    const bool kept = builtins || function.key.file != kNoFile;
    ids.push_back(kept ? std::optional(intern(function.key)) : std::nullopt);
  }
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const Function& function = other.functions_[index];
    const std::optional<FunctionId> id = ids[index];
    if (id) functions_[*id].cost += function.cost;
    for (const auto& [other_caller, cost] : function.callers) {
      const std::optional<FunctionId> caller = ids[other_caller];
      if (caller && id) functions_[*id].callers[*caller] += cost;
      if (caller && !id) functions_[*caller].cost.self += cost.self;
    }
  }
}

}  // namespace pysample::analysis
