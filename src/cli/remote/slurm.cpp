#include "slurm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <set>
#include <sstream>

#include "../messages.hpp"
#include "pysample/job/piped_command.hpp"

namespace pysample::cli {
namespace {

struct SlurmAnswer {
  Words lines;
  bool is_good = false;
};

// Slurm's commands have a time limit of their own.
SlurmAnswer ask_slurm(const Words& command) {
  try {
    job::PipedCommand running(command, steers_slurm);
    SlurmAnswer answer;
    while (!running.has_ended())
      running.read_lines(std::chrono::seconds(1),
                         [&](std::string_view line) { answer.lines.emplace_back(line); });
    answer.is_good = running.has_succeeded();
    return answer;
  } catch (const job::LaunchError& error) {
    throw UserError(
        fmt::format("--job needs Slurm, but cannot run {}: {}. Run it on the cluster's login node, "
                    "perhaps after "
                    "`module load slurm`; for another scheduler, give its launcher with --via",
                    command[0], error.code().message()));
  }
}

struct QueueRow {
  std::string number, name, state, nodes;
  uid_t user = 0;
};

std::vector<QueueRow> queue_rows(const std::string& id) {
  const SlurmAnswer answer = ask_slurm(
      {"squeue", "--noheader", "--states=all", "--jobs=" + id, "--format=job %A %i %T %U %N"});
  const std::string text = fmt::to_string(fmt::join(answer.lines, "; "));
  if (!answer.is_good && text.find("Invalid job id") == std::string::npos)
    throw UserError(fmt::format("Slurm does not answer: {}. Try again once `squeue` works", text));
  std::vector<QueueRow> rows;
  for (const std::string& line : answer.lines) {
    std::istringstream words(line);
    QueueRow row;
    if (std::string first;
        words >> first >> row.number >> row.name >> row.state >> row.user && first == "job") {
      words >> row.nodes;
      rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace

SlurmJob find_slurm_job(const std::string& id) {
  if (id.find('.') != std::string::npos)
    throw UserError(fmt::format("{} is a step; give --job {}, which tells its steps apart", id,
                                id.substr(0, id.find('.'))));
  std::vector<QueueRow> rows = queue_rows(id);
  if (rows.empty())
    throw UserError(fmt::format(
        "Slurm knows no job {}, or it has ended a while ago; `squeue --me` lists yours", id));
  const auto runs = [](const QueueRow& row) { return row.state == "RUNNING"; };
  if (std::ranges::any_of(rows, runs)) std::erase_if(rows, std::not_fn(runs));
  const QueueRow& row = rows.front();
  if (row.user != ::getuid())
    throw UserError(fmt::format(
        "job {} belongs to another user (id {}); only its owner can look into it", id, row.user));
  if (!runs(row)) {
    const bool is_to_come =
        row.state == "PENDING" || row.state == "CONFIGURING" || row.state == "SUSPENDED";
    throw UserError(fmt::format(
        "job {} is not running: its state is {}; {}", id, boost::to_lower_copy(row.state),
        is_to_come ? "try again once `squeue` shows it as R"
                   : "to profile the next run, use `srun pysample record -o DIR/ -- python ...`"));
  }
  if (rows.size() > 1) {
    std::set<std::string> names;
    for (const QueueRow& one : rows) names.insert(one.name);
    throw UserError(fmt::format("job {} has several parts; give --job one of {}", id,
                                analysis::names_text(names)));
  }
  SlurmAnswer nodes = ask_slurm({"scontrol", "show", "hostnames", row.nodes});
  if (!nodes.is_good || nodes.lines.empty())
    throw UserError(fmt::format("scontrol cannot list the nodes {}: {}", row.nodes,
                                fmt::join(nodes.lines, "; ")));
  return {row.number, std::move(nodes.lines)};
}

Words overlapping_step(const SlurmJob& job) {
  // A step that asks for GPUs or memory of its own would wait until the job's steps give them up.
  return {"srun", "--jobid=" + job.id, "--overlap", "--gres=none", "--mem=0", "--mpi=none",
          fmt::format("--nodelist={}", fmt::join(job.nodes, ",")),
          fmt::format("--nodes={}", job.nodes.size()), fmt::format("--ntasks={}", job.nodes.size()),
          "--ntasks-per-node=1",
          // One helper's end must not end the others.
          "--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--chdir=/", "--job-name=pysample"};
}

Words ending_of_step(const SlurmJob& job, std::uint32_t step) {
  return {"scancel", "--signal=TERM", fmt::format("{}.{}", job.id, step)};
}

bool steers_slurm(std::string_view variable) {
  const bool finds_cluster =
      variable.starts_with("SLURM_CONF") || variable == "SLURM_CLUSTERS" || variable == "SLURM_JWT";
  return !finds_cluster && (variable.starts_with("SLURM_") || variable.starts_with("SRUN_") ||
                            variable.starts_with("SQUEUE_") || variable.starts_with("SCANCEL_"));
}

}  // namespace pysample::cli
