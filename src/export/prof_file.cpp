#include "pysample/export/prof_file.hpp"

#include <fmt/format.h>

#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/stack_tally.hpp"
#include "pysample/export/pstats.hpp"
#include "pysample/import/profile_file.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

constexpr std::size_t kCopyBytes = std::size_t{64} << 10;

analysis::CallGraph call_graph_of(const std::filesystem::path& path, const analysis::View& view) {
  std::ifstream input = importing::open_recording(path);
  profile::RecordingReader reader(input);
  analysis::CallTree tree;
  if (view.keeps(reader.header().placement)) {
    const std::vector<analysis::NamedHeader> only{{reader.header(), path.filename()}};
    analysis::Scan scan(reader, {reader.header().start, analysis::label_recordings(only)[0]}, view);
    scan.add(std::make_unique<analysis::StackTally>(scan, &tree));
    scan.run();
  }
  return analysis::build_call_graph(tree);
}

}  // namespace

std::string unfinished_pstats() {
  return encode_pstats_note(
      "[unfinished recording: run `pysample convert THIS_FILE -o finished.prof` to see it here]");
}

void write_prof_file(const analysis::CallGraph& graph, const std::filesystem::path& source,
                     const Sink& sink) {
  std::ifstream input = importing::open_recording(source);
  sink(encode_pstats(graph));
  for (std::string block(kCopyBytes, '\0'); input;) {
    input.read(block.data(), std::ssize(block));
    sink({block.data(), static_cast<std::size_t>(input.gcount())});
  }
  if (input.bad()) throw profile::RecordingError("the system reported an input/output error");
}

bool finish_prof_file(const std::filesystem::path& path, const analysis::View& view,
                      const profile::StackTotals* totals) {
  try {
    const bool has_totals = totals != nullptr && totals->is_finished && view == analysis::View{};
    const analysis::CallGraph graph =
        has_totals ? analysis::build_call_graph(*totals) : call_graph_of(path, view);
    OutputFile output(path);
    write_prof_file(graph, path, output.sink());
    output.commit();
    return !graph.functions().empty();
  } catch (const profile::RecordingError& error) {
    throw std::runtime_error(
        fmt::format("cannot finish {}: {}", profile::printable(path.native()), error.what()));
  }
}

}  // namespace pysample::exporting
