#include "page_names.hpp"

#include "page_summary.hpp"
#include "pysample/analysis/labels.hpp"

namespace pysample::reporting {

Json names_json(const analysis::CallTree& tree, const analysis::Report& report,
                const analysis::Profiles& profiles) {
  using namespace analysis;
  Json names;
  for (const char* key : {"functions", "functionOf", "lines", "sites", "siteOf"})
    names[key] = Json::array();
  std::map<FunctionKey, std::size_t> ids;
  const auto id_of = [&](const FunctionKey& key) {
    const auto [entry, is_new] = ids.try_emplace(key, ids.size());
    if (is_new)
      names["functions"].push_back({{"label", profile::printable(short_label(key))},
                                    {"file", profile::valid_utf8(key.file)},
                                    {"line", key.line}});
    return entry->second;
  };
  for (const profile::Frame& frame : tree.stacks().frames)
    names["lines"].push_back({{"file", profile::valid_utf8(frame.file)}, {"line", frame.line}});
  for (const FunctionKey& key : function_keys(tree.stacks().frames))
    names["functionOf"].push_back(id_of(key));

  // A cProfile file has measured each function and each call, whereas its stacks are estimated.
  const std::vector<Function>& measured = report.graph.functions();
  names["measured"] = Json();
  if (std::ranges::count(profiles.list(), ProfileInfo::Content::Graph, &ProfileInfo::content) ==
      std::ssize(profiles.list())) {
    for (const Function* function : function_rows(report.graph)) {
      Json callers = Json::array();
      for (const auto& [caller, cost] : function->callers)
        callers.push_back({id_of(measured[caller].key), rounded(cost.cumulative)});
      names["measured"].push_back({{"id", id_of(function->key)},
                                   {"self", rounded(function->cost.self)},
                                   {"total", rounded(function->cost.cumulative)},
                                   {"calls", function->cost.calls},
                                   {"callers", callers}});
    }
  }

  Classifier classifier(tree.stacks(), profiles.view().own);
  names["lineSiteOf"] = line_sites(tree.stacks(), classifier);
  for (profile::StackId node = 0; node < tree.size(); ++node)
    names["siteOf"].push_back(classifier.traits(node).site);
  for (const Site& site : classifier.sites()) names["sites"].push_back(site_json(site));
  return names;
}

}  // namespace pysample::reporting
