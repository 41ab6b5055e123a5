// Reading the inputs for a report: once for everything, and MPI jobs again for the blame.
#include "pysample/formats/inputs.hpp"

namespace pysample::formats {
namespace {

using analysis::Context;
using profile::Micros;
using profile::RecordingReader;

struct Launch {
  std::vector<std::size_t> files;
  Micros start{};  // Since the epoch.
  analysis::Census census;
};

// A job id can come again, as after a requeue. Then a rank does too.
std::vector<Launch> find_launches(const std::vector<ProfileFile>& files) {
  std::vector<std::size_t> order;
  for (std::size_t file = 0; file < files.size() && files[file].is_recording(); ++file)
    order.push_back(file);
  std::ranges::stable_sort(order, {}, [&](std::size_t file) { return files[file].header.start; });
  std::vector<Launch> launches;
  std::map<std::string, std::pair<std::size_t, std::set<std::uint32_t>>> latest;
  for (const std::size_t file : order) {
    const profile::Header& header = files[file].header;
    std::size_t index = launches.size();
    if (header.placement) {
      auto& [launch, ranks] = latest[header.placement->job];
      if (ranks.contains(header.placement->rank)) ranks.clear();
      if (ranks.empty()) launch = index;
      ranks.insert(header.placement->rank);
      index = launch;
    }
    if (index == launches.size())
      launches.push_back({{}, header.start, analysis::Census(header.interval)});
    launches[index].files.push_back(file);
  }
  for (Launch& launch : launches) std::ranges::sort(launch.files);
  return launches;
}

}  // namespace

analysis::Report Inputs::report() {
  std::vector<Launch> launches = find_launches(files_);
  std::vector<Launch*> launch_of(files_.size());
  for (Launch& launch : launches) {
    for (const std::size_t file : launch.files) launch_of[file] = &launch;
  }

  std::vector<analysis::Digest> digests(files_.size());
  std::vector<analysis::CallTree> trees(worker_count());
  read_recordings(
      [&](RecordingReader& reader, const Context& context, std::size_t file, std::size_t worker) {
        Launch& launch = *launch_of[file];
        analysis::Census census(files_[launch.files.front()].header.interval);
        digests[file] =
            analysis::digest(reader, context, view_, trees[worker],
                             launch.files.size() > 1 ? &census : nullptr, launch.start - origin_);
        digests[file].path = files_[file].path;
        const std::scoped_lock lock(mutex_);
        if (digests[file].ticks > 0) launch.census.add(std::move(census));
      });
  std::set<const Launch*> with_mpi;
  for (std::size_t file = 0; file < files_.size(); ++file) {
    if (digests[file].time[analysis::Activity::Mpi] > 0 && launch_of[file]->files.size() > 1)
      with_mpi.insert(launch_of[file]);
  }
  read_recordings(
      [&](RecordingReader& reader, const Context& context, std::size_t file, std::size_t) {
        analysis::add_blame(reader, context, view_, launch_of[file]->census,
                            launch_of[file]->start - origin_, digests[file]);
      },
      [&](std::size_t file) { return with_mpi.contains(launch_of[file]); });

  analysis::Report report{.tree = analysis::merged(std::move(trees))};
  for (const Launch& launch : launches) {
    const auto& placement = files_[launch.files.front()].header.placement;
    analysis::Job job{placement ? placement->job : labels_[launch.files.front()],
                      report.jobs.size()};
    for (const std::size_t file : launch.files) {
      if (digests[file].ticks > 0) job.ranks.push_back(std::move(digests[file]));
    }
    if (!job.ranks.empty()) report.jobs.push_back(std::move(job));
  }
  report.findings = analysis::diagnose(report.jobs);
  read_others([&](std::size_t file) { add_other_to_graph(file, report.tree, report.graph); });
  report.graph.add(analysis::summarize(analysis::simplified(report.tree)));
  read_others([&](std::size_t file) {
    if (files_[file].kind != ProfileFile::Kind::Collapsed)
      add_stacks(file, report.tree, root_for(file, report.tree));
  });
  return report;
}

}  // namespace pysample::formats
