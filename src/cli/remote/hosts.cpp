#include "hosts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "../messages.hpp"
#include "pysample/job/command_runner.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;

// A busy controller needs this long to start a step.
constexpr auto kLongestLaunch = 20s;
constexpr auto kListenTime = 20ms;
// A thousand hosts may have the same complaint.
constexpr std::size_t kMostComplaints = 4;

}  // namespace

Hosts::Hosts(JobAddress address, Words options, Receiver take)
    : address_(std::move(address)), options_(std::move(options)), take_(std::move(take)) {
  if (address_.launcher.empty()) slurm_ = find_slurm_job(address_.id);
  start();
}

void Hosts::start() {
  Words command = slurm_ ? overlapping_step(*slurm_) : address_.launcher;
  command.insert(command.end(),
                 {job::own_program(), "helper", "--job=" + (slurm_ ? slurm_->id : address_.id)});
  command.insert(command.end(), options_.begin(), options_.end());
  hosts_.clear();
  step_.reset();
  if (slurm_) {
    command.emplace_back("--step");
    for (const std::string& node : slurm_->nodes) hosts_[node];
  }
  try {
    launcher_.emplace(
        command, slurm_ ? steers_slurm : [](std::string_view) { return false; });
  } catch (const job::LaunchError& error) {
    throw UserError(fmt::format("cannot run {}: {}; check its name and PATH",
                                shell_word(command[0]), error.code().message()));
  }
  read_until_ = Clock::now();
  newcomers_until_ =
      read_until_ +
      std::max<Clock::duration>(kLongestLaunch, std::chrono::ceil<Clock::duration>(address_.wait));
}

void Hosts::listen() {
  const auto now = Clock::now();
  if (launcher_->read_lines(kListenTime, [this](std::string_view line) { take_line(line); }))
    read_until_ = now;
}

void Hosts::take_line(std::string_view line) {
  const std::optional<WireLine> parsed = parse_wire_line(line);
  if (!parsed) {
    if (!line.empty() && launchers_lines_.size() < kMostComplaints &&
        std::ranges::count(launchers_lines_, line) == 0)
      launchers_lines_.emplace_back(line);
    return;
  }
  Host& host = hosts_[parsed->host];
  if (host.pid.empty()) {
    host.pid = parsed->pid;
    newcomers_until_ = Clock::now() + std::chrono::ceil<Clock::duration>(address_.wait);
  }
  // The user's launcher may have started several helpers on one host.
  if (host.pid != parsed->pid || host.has_ended) return;
  host.last_heard = Clock::now();
  host.unfinished_message += parsed->bytes;
  if (parsed->is_last) take_message(parsed->host, host, std::exchange(host.unfinished_message, {}));
}

void Hosts::take_message(const std::string& name, Host& host, std::string_view message) {
  const auto complain = [&](std::string_view text) {
    helpers_problems_.push_back(fmt::format("{}: {}", name, text));
  };
  const auto kind = static_cast<MessageKind>(message.front());
  const std::string_view content = message.substr(1);
  host.has_ended = kind == MessageKind::End;
  if (kind == MessageKind::Problem) return complain(content);
  if (kind == MessageKind::Step) {
    step_ = parse_number<std::uint32_t>(content);
    return;
  }
  if (kind != MessageKind::Alive) {
    try {
      take_(name, kind, content);
    } catch (const std::exception& error) {
      complain(
          fmt::format("its answer is damaged, and is left out from here on: {}", error.what()));
      host.has_ended = true;
    }
    return;
  }
  const std::string_view version = content.substr(0, content.find(' '));
  const auto time = parse_number<std::int64_t>(content.substr(content.find(' ') + 1));
  if (version != PYSAMPLE_VERSION || !time) {
    complain(fmt::format("it has pysample {}; install {} there, as on this host", version,
                         PYSAMPLE_VERSION));
    host.has_ended = true;
    return;
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  host.clock_lead = std::max(
      host.clock_lead, profile::Micros(*time) - std::chrono::duration_cast<profile::Micros>(now));
  ++host.beats;
}

bool Hosts::is_silent(const Host& host) const {
  if (host.has_ended) return false;
  return launcher_->has_ended() ||
         (host.pid.empty() ? read_until_ > newcomers_until_
                           : read_until_ - host.last_heard > address_.wait);
}

bool Hosts::are_settled(
    const std::function<bool(const std::string&, const Host&)>& condition) const {
  // Only Slurm says beforehand which hosts there are.
  const bool are_all_known = slurm_ || launcher_->has_ended() || read_until_ > newcomers_until_;
  return are_all_known && std::ranges::all_of(hosts_, [&](const auto& entry) {
           return entry.second.has_ended || is_silent(entry.second) ||
                  condition(entry.first, entry.second);
         });
}

std::set<std::string> Hosts::silent() const {
  std::set<std::string> names = left_out_;
  for (const auto& [name, host] : hosts_) {
    if (is_silent(host)) names.insert(name);
  }
  return names;
}

bool Hosts::restart_without_silent() {
  const std::set<std::string> names = silent();
  if (!slurm_ || names.empty() || names.size() == slurm_->nodes.size()) return false;
  finish();
  left_out_ = names;
  std::erase_if(slurm_->nodes, [&](const std::string& node) { return names.contains(node); });
  helpers_problems_.clear();
  start();
  return true;
}

void Hosts::finish() {
  launcher_->close_input();
  // Another launcher need not pass on its input.
  if (!slurm_) launcher_->interrupt();
  // srun passes nothing on while it waits for a host to start.
  const bool has_started =
      std::ranges::none_of(hosts_, [](const auto& entry) { return entry.second.pid.empty(); });
  // scancel would wait for that host too, so it is left once the other helpers have ended.
  std::optional<job::PipedCommand> scancel;
  if (!has_started && slurm_ && step_ && !launcher_->has_ended())
    scancel.emplace(ending_of_step(*slurm_, *step_), steers_slurm);
  const auto deadline = Clock::now() + address_.wait;
  while (Clock::now() < deadline &&
         !are_settled([](const std::string&, const Host& host) { return host.pid.empty(); }))
    listen();
  while (Clock::now() < deadline && slurm_ && has_started && silent().size() == left_out_.size() &&
         !launcher_->has_ended())
    listen();
}

Words Hosts::problems() const {
  Words lines = helpers_problems_;
  if (lines.size() > kMostComplaints) {
    lines.resize(kMostComplaints);
    lines.push_back(fmt::format(
        "and {}", counted(helpers_problems_.size() - kMostComplaints, "more such message")));
  }
  if (!hosts_.empty() && silent().empty()) return lines;
  lines.insert(lines.end(), launchers_lines_.begin(), launchers_lines_.end());
  const std::string program = job::own_program();
  if (std::ranges::any_of(launchers_lines_, [&](const std::string& line) {
        return line.find(program) != std::string::npos;
      })) {
    lines.push_back(
        fmt::format("a host cannot run {}; install pysample in a folder that all hosts see, such "
                    "as your home, and run that copy",
                    shell_word(program)));
  }
  return lines;
}

std::string Hosts::explain_nothing() const {
  Words lines = problems();
  const std::set<std::string> names = silent();
  if (!names.empty() || hosts_.empty()) {
    lines.push_back(fmt::format(
        "no answer from {}; {}", names.empty() ? "any host" : analysis::names_text(names),
        launcher_->has_ended() ? "the launcher has ended, so check it and that the job runs"
                               : "allow more time with --wait"));
  } else if (lines.empty()) {
    lines.push_back(
        fmt::format("job {} runs no Python on its {} at present; try again once it does",
                    address_.id, counted(hosts_.size(), "host")));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace pysample::cli
