#pragma once

#include <map>
#include <set>

#include "job_address.hpp"
#include "pysample/job/piped_command.hpp"
#include "slurm.hpp"
#include "wire.hpp"

namespace pysample::cli {

// The helpers on the hosts of a job, from the login node's side.
class Hosts {
 public:
  using Clock = std::chrono::steady_clock;
  using Receiver =
      std::function<void(const std::string& host, MessageKind kind, std::string_view content)>;

  struct Host {
    std::string pid;  // Of its helper. Empty until that has been heard.
    std::string unfinished_message;
    Clock::time_point last_heard;
    std::size_t beats = 0;
    // Its clock less ours. A message only ever arrives late, so the greatest difference is the
    // best.
    profile::Micros clock_lead = profile::Micros::min();
    bool has_ended = false;
  };

  // Starts the helpers with these options. `take` gets all messages but Alive and Problem. Throws
  // UserError.
  Hosts(JobAddress address, Words options, Receiver take);

  // Waits for a moment, and passes on the messages that have come.
  void listen();
  // Whether each host has ended, is silent, or fulfils the condition.
  [[nodiscard]] bool are_settled(
      const std::function<bool(const std::string&, const Host&)>& condition) const;
  // Slurm ends a whole step some seconds after it has failed to start on one host. So a step that
  // is to last is begun anew without the silent hosts. Returns whether it was.
  bool restart_without_silent();
  void drop_messages() {
    take_ = [](auto&&...) {};
  }
  // Asks the helpers to finish, and takes their last messages.
  void finish();

  [[nodiscard]] const std::map<std::string, Host>& all() const { return hosts_; }
  [[nodiscard]] std::set<std::string> silent() const;
  // What the helpers have complained of, and the launcher too if a host is silent.
  [[nodiscard]] Words problems() const;
  // Why there is nothing to show.
  [[nodiscard]] std::string explain_nothing() const;

 private:
  void start();
  void take_line(std::string_view line);
  void take_message(const std::string& name, Host& host, std::string_view message);
  [[nodiscard]] bool is_silent(const Host& host) const;

  JobAddress address_;
  Words options_;
  Receiver take_;
  std::optional<SlurmJob> slurm_;
  std::optional<std::uint32_t> step_;
  std::optional<job::PipedCommand> launcher_;
  std::map<std::string, Host> hosts_;
  std::set<std::string> left_out_;
  Words helpers_problems_, launchers_lines_;
  // Silence is judged as of the time up to which all output has been read.
  Clock::time_point read_until_;
  Clock::time_point newcomers_until_;  // A host that has not been heard by then is silent.
};

}  // namespace pysample::cli
