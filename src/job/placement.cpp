#include "pysample/job/placement.hpp"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "pysample/capture/environment.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::job {
namespace {

using profile::Placement;
using Names = std::initializer_list<std::string_view>;

constexpr int kMaxScriptsBelowProxy = 16;
// Slurm gives step ids from here up to a batch script or an interactive shell, which are no ranks.
constexpr std::uint32_t kFirstReservedStep = 0xfffffff0;

class Environment {
 public:
  explicit Environment(std::span<const std::string> entries) : entries_(entries) {}

  // The value of the first of `names` that has one.
  [[nodiscard]] std::string text(Names names) const {
    for (const std::string_view name : names) {
      for (const std::string& entry : entries_) {
        if (entry.size() > name.size() + 1 && entry.starts_with(name) &&
            entry[name.size()] == '=') {
          return entry.substr(name.size() + 1);
        }
      }
    }
    return {};
  }

  [[nodiscard]] std::optional<std::uint32_t> number(Names names) const {
    const std::string digits = text(names);
    const char* const last = digits.data() + digits.size();
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), last, value);
    if (error != std::errc{} || end != last) return std::nullopt;
    return value;
  }

  [[nodiscard]] std::optional<Placement> place(const char* launcher, std::string job, Names rank,
                                               Names size, Names local_rank) const {
    const auto found = number(rank);
    if (!found) return std::nullopt;
    return Placement{launcher, std::move(job), *found, number(size), number(local_rank)};
  }

 private:
  std::span<const std::string> entries_;
};

std::string option_value(std::span<const std::string> command, std::string_view option) {
  const auto flag = std::find(command.begin(), command.end(), option);
  return command.end() - flag >= 2 ? flag[1] : std::string();
}

// The address of the job's mpiexec.
std::string control_port(std::span<const std::string> proxy_command) {
  return option_value(proxy_command, "--control-port");
}

std::optional<Placement> torchrun(const Environment& env) {
  std::string job = env.text({"TORCHELASTIC_RUN_ID"});
  if (job.empty()) return std::nullopt;  // RANK alone could mean anything.
  if (job == "none") job = env.text({"MASTER_ADDR"}) + ":" + env.text({"MASTER_PORT"});
  return env.place("torchrun", job, {"RANK"}, {"WORLD_SIZE"}, {"LOCAL_RANK"});
}

std::optional<Placement> open_mpi(const Environment& env) {
  return env.place("openmpi", env.text({"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}),
                   {"OMPI_COMM_WORLD_RANK"}, {"OMPI_COMM_WORLD_SIZE"},
                   {"OMPI_COMM_WORLD_LOCAL_RANK"});
}

// PALS, Flux and Slurm set PMI_RANK too, so Hydra is recognised by MPI_LOCALRANKID.
std::optional<Placement> hydra(const Environment& env, std::span<const std::string> proxy_command) {
  if (!env.number({"MPI_LOCALRANKID"})) return std::nullopt;
  const std::string intel_job = env.text({"I_MPI_HYDRA_UUID"});
  std::string job = intel_job.empty() ? control_port(proxy_command) : intel_job;
  // Each call of MPI_Comm_spawn numbers its workers from 0 again, so they are a job of their own.
  if (!job.empty() && env.number({"PMI_SPAWNED"}) == 1U)
    job += "." + option_value(proxy_command, "--pgid");
  return env.place(intel_job.empty() ? "hydra" : "intelmpi", job, {"PMI_RANK", "PMI_ID"},
                   {"PMI_SIZE"}, {"MPI_LOCALRANKID"});
}

std::optional<Placement> mpirun_rsh(const Environment& env) {
  auto found = env.place("mvapich", "", {"PMI_ID"}, {"MVP_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"},
                         {"MVP_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK"});
  return found && found->local_rank ? found : std::nullopt;
}

std::optional<Placement> pals(const Environment& env) {
  return env.place("pals", env.text({"PALS_APID"}), {"PALS_RANKID"}, {"PMI_SIZE"},
                   {"PALS_LOCAL_RANKID"});
}

std::optional<Placement> flux(const Environment& env) {
  return env.place("flux", env.text({"FLUX_JOB_ID"}), {"FLUX_TASK_RANK"}, {"FLUX_JOB_SIZE"},
                   {"FLUX_TASK_LOCAL_ID"});
}

std::optional<Placement> srun(const Environment& env) {
  if (env.number({"SLURM_STEP_ID"}) >= kFirstReservedStep) return std::nullopt;
  auto found = env.place("slurm", env.text({"SLURM_JOB_ID"}) + "." + env.text({"SLURM_STEP_ID"}),
                         {"SLURM_PROCID"}, {"SLURM_STEP_NUM_TASKS"}, {"SLURM_LOCALID"});
  return found && found->size ? found : std::nullopt;
}

// Any other launcher that uses PMIx or PMI. If that launcher is srun, Slurm's variables are
// preferred, since they give more of the placement.
std::optional<Placement> pmi_or_srun(const Environment& env) {
  auto step = srun(env);
  if (auto pmix = env.place("pmix", env.text({"PMIX_NAMESPACE"}), {"PMIX_RANK"}, {}, {})) {
    return step && pmix->job.starts_with("slurm.") ? step : pmix;
  }
  if (auto pmi = env.place("pmi", "", {"PMI_RANK"}, {"PMI_SIZE"}, {})) {
    return step && step->rank == pmi->rank && step->size == pmi->size ? step : pmi;
  }
  return step;
}

std::vector<std::string> find_proxy_command(pid_t pid) {
  for (int level = 0; level < kMaxScriptsBelowProxy; ++level) {
    const auto stat = os::process_stat(pid);
    if (!stat) break;
    pid = stat->parent;
    auto command = os::command_line(pid);
    if (!control_port(command).empty()) return command;
  }
  return {};
}

bool is_ancestor(pid_t ancestor, pid_t pid) {
  for (int level = 0; level < kMaxScriptsBelowProxy && pid > 1; ++level) {
    pid = os::process_stat(pid).value_or(os::Stat{}).parent;
    if (pid == ancestor) return pid > 1;
  }
  return false;
}

}  // namespace

std::optional<Placement> find_placement(std::span<const std::string> environment,
                                        std::span<const std::string> proxy_command) {
  const Environment env(environment);
  // Nested launchers leave the variables of both, so those that usually run innermost come first.
  for (auto found : {torchrun(env), open_mpi(env), hydra(env, proxy_command), mpirun_rsh(env),
                     pals(env), flux(env), pmi_or_srun(env)}) {
    if (!found) continue;
    if (found->job.empty()) found->job = env.text({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"});
    return found;
  }
  return std::nullopt;
}

std::optional<Placement> placement_of(pid_t pid) {
  const auto environment = capture::environment_of(pid);
  auto found = find_placement(environment);
  if (!found || found->launcher != "hydra") return found;
  return find_placement(environment, find_proxy_command(pid));
}

std::uint32_t ranks_on_host(std::span<const std::string> environment) {
  const auto placement = find_placement(environment);
  if (!placement || placement->size == 1U) return 1;
  const Environment env(environment);
  // Slurm lists the hosts' counts, as in "16(x2),8". The first is that of a full host.
  const std::string count = env.text(
      {placement->launcher == "torchrun" ? "LOCAL_WORLD_SIZE" : "OMPI_COMM_WORLD_LOCAL_SIZE",
       "MPI_LOCALNRANKS", "MVP_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE",
       "PALS_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"});
  std::uint32_t ranks = 1;
  std::from_chars(count.data(), count.data() + count.size(), ranks);
  return std::max(ranks, 1U);
}

pid_t launcher_of(pid_t pid) {
  const auto rank = find_placement(capture::environment_of(pid));
  for (int level = 0; level < kMaxScriptsBelowProxy && pid > 1; ++level) {
    pid = os::process_stat(pid).value_or(os::Stat{}).parent;
    if (find_placement(capture::environment_of(pid)) != rank) break;
  }
  return pid;
}

bool is_spawned_beside(pid_t pid, pid_t rank) {
  const pid_t parent = os::process_stat(pid).value_or(os::Stat{}).parent;
  // Hydra starts a new proxy for the workers, while Open MPI's daemon starts them itself.
  const std::string port = control_port(os::command_line(parent));
  if (port.empty() ? !is_ancestor(parent, rank) : port != control_port(find_proxy_command(rank)))
    return false;
  const auto entries = capture::environment_of(pid);
  const Environment env(entries);
  const bool is_spawned =
      env.number({"PMI_SPAWNED"}) == 1U || !env.text({"OMPI_PARENT_PORT"}).empty();
  return is_spawned && placement_of(pid).value_or(Placement{}).job !=
                           placement_of(rank).value_or(Placement{}).job;
}

}  // namespace pysample::job
