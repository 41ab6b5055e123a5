// usage: scale_recordings FOLDER RANKS SECONDS RECORDING...
// Makes a large job from a small real one: each rank replays one of the recordings in a loop, with
// its stacks, states, steps, readings and gaps between ticks.
#include <fmt/format.h>

#include <fstream>
#include <utility>

#include "pysample/export/prof_file.hpp"
#include "pysample/import/profile_file.hpp"
#include "pysample/profile/recording_reader.hpp"
#include "pysample/profile/recording_writer.hpp"

using namespace pysample;
using namespace pysample::profile;

namespace {

struct Model {
  struct Step {
    Micros weight;
    std::vector<Sample> samples;
    std::vector<Position> positions;
    std::optional<Usage> usage;
  };
  Header header;
  Stacks stacks;
  Process process;
  Limits limits;
  std::vector<Thread> threads;
  std::vector<Step> steps;
  std::vector<Attributes> attributes;
  std::optional<MpiCounts> mpi_counts;
};

Model read_model(const char* path) {
  std::ifstream input = importing::open_recording(path);
  RecordingReader reader(input);
  std::vector<Model::Step> steps;
  while (const auto tick = reader.next()) {
    steps.push_back({tick->weight,
                     {tick->samples.begin(), tick->samples.end()},
                     {tick->positions.begin(), tick->positions.end()}});
    if (tick->follows_readings) steps.back().usage = reader.resources().front().usage;
  }
  return {reader.header(),
          reader.stacks(),
          reader.processes().front(),
          reader.resources().front().limits,
          reader.threads(),
          std::move(steps),
          reader.attributes(),
          reader.mpi_counts()};
}

void write_rank(const Model& model, const Header& header, Micros length, std::uint32_t first_rank,
                const std::string& path) {
  constexpr std::size_t kTicksInChunk = 60;
  std::ofstream file(path, std::ios::binary);
  file << exporting::unfinished_pstats();
  RecordingWriter writer(header, [&](std::string_view bytes) { file << bytes; });
  for (const Frame& frame : model.stacks.frames) writer.table().intern(frame);
  for (const StackNode& node : std::span(model.stacks.nodes).subspan(1))
    writer.table().push(node.parent, node.frame);
  // Each copy of the real job has the peers of its own ranks.
  const auto move_peers = [first_rank](RankList& peers) {
    for (std::uint32_t& peer : peers) peer += first_rank;
  };
  for (const Attributes& attributes : model.attributes) {
    MpiCall call = mpi_call_of(attributes);
    move_peers(call.sources);
    move_peers(call.destinations);
    Attributes moved = to_attributes(call);
    moved.insert(attributes.begin(), attributes.end());
    writer.intern(moved);
  }
  writer.set_limits(writer.add_process(model.process), model.limits);
  for (const Thread& thread : model.threads) writer.add_thread({0, thread.tid, thread.name});

  // The first and the last tenth are start-up and shutdown.
  const std::size_t margin = model.steps.size() / 10;
  Micros time{};
  std::map<FrameId, std::uint64_t> steps;
  for (std::size_t count = 0; time < length; ++count) {
    const Model::Step& step =
        model.steps[count < margin ? count : margin + (count - margin) % (8 * margin)];
    for (const Sample& sample : step.samples) writer.set_sample(sample);
    for (Position position : step.positions) {
      position.begins_run = position.step < std::exchange(steps[position.frame], position.step) ||
                            position.begins_run;
      writer.set_position(position);
    }
    writer.tick(time += step.weight);
    if (step.usage) writer.set_usage(0, *step.usage);
    if (count % kTicksInChunk == 0) writer.flush();
  }
  if (model.mpi_counts) writer.set_mpi_counts(0, *model.mpi_counts);
  writer.finish({});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 5)
    throw std::runtime_error("usage: scale_recordings FOLDER RANKS SECONDS RECORDING...");
  std::vector<Model> models;
  for (int index = 4; index < argc; ++index) models.push_back(read_model(argv[index]));
  const auto ranks = static_cast<std::uint32_t>(std::stoul(argv[2]));
  std::filesystem::create_directories(argv[1]);
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    const Model& model = models[rank % models.size()];
    Header header = model.header;
    header.host = fmt::format("node{}", rank / models.size());
    header.placement = {"bench", "1", rank, ranks};
    write_rank(model, header, std::chrono::seconds(std::stol(argv[3])), rank - rank % models.size(),
               fmt::format("{}/rank{:04}.prof", argv[1], rank));
  }
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
