#include <sstream>

#include "../../src/profile/chunk.hpp"
#include "fuzz.hpp"
#include "pysample/analysis/stack_tally.hpp"
#include "pysample/profile/recording_writer.hpp"

using namespace pysample;

namespace {

void read(const std::string& file) {
  std::istringstream input(file);
  profile::RecordingReader reader(input);
  analysis::CallTree tree;
  const analysis::View view{.by_thread = true};
  analysis::Scan scan(reader, {reader.header().start, "rank"}, view);
  scan.add(std::make_unique<analysis::StackTally>(scan, &tree));
  scan.run();
  write_every_format(tree);
}

}  // namespace

// As records, which the checksum would otherwise shield, and then as chunks.
void fuzz(std::string_view bytes) {
  std::string start;
  profile::RecordingWriter writer({}, [&](std::string_view chunk) { start += chunk; });
  writer.add_thread({writer.add_process({})});
  const auto frame = writer.table().intern({profile::FrameKind::Python, "main"});
  writer.set_sample({0, writer.table().push(profile::kEmptyStack, frame)});
  writer.tick({});
  writer.flush();
  read(start + profile::chunk::pack(bytes));
  read(profile::chunk::opening().append(bytes));
}
