#include "helper.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <thread>

#include "../dump_suspended.hpp"
#include "../messages.hpp"
#include "../refusals.hpp"
#include "../stack_reader.hpp"
#include "stacks_message.hpp"
#include "wire.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kHelperHelp = R"(Usage: pysample helper --job ID [options]

`dump --job`, `top --job` and `record --job` start this on each host, and read what it prints.
)";

constexpr auto kHelperBeat = 100ms;
// Within this time each process has had some ticks, with its unwind tables loaded.
constexpr auto kTimeForStacks = 400ms;
constexpr auto kLongestTimeForStacks = 5s;

// Samples the job's processes on this host, and tells of them on standard output.
class Helper final : public StackReader {
 public:
  Helper(std::string host, bool with_locals)
      : StackReader(with_locals), host_(std::move(host)), with_locals_(with_locals) {
    request.cancelled = &is_cancelled_;
    request.progress = true;
  }

  void send_recordings() {
    request.open_stream = [this] {
      return [this, number = recordings_++](std::string_view bytes) {
        send(MessageKind::Recording, fmt::format("{} {}", number, bytes));
      };
    };
  }

  void run(const std::string& job, bool sends_stacks, bool stops_with_input) {
    // Sampling takes over all signals, which it can only do if no other thread accepts them.
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    send_alive();
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread yet.
    if (const char* step = std::getenv("SLURM_STEP_ID"); step != nullptr && stops_with_input)
      send(MessageKind::Step, step);
    {
      const std::jthread pulse([&](const std::stop_token& stop) { beat(stop, stops_with_input); });
      std::jthread stacks;
      if (sends_stacks)
        stacks = std::jthread([this](const std::stop_token& stop) { answer(stop); });
      job::record_job(job, request, *this);
    }
    send(MessageKind::End, fmt::format("{} {}", counts_.ticks, counts_.missed_ticks));
  }

  // The first progress comes once all the processes that there are have been looked at.
  void progress(const job::Progress& /*progress*/) override { has_found_all_ = true; }
  void refused(const job::RefusedProcess& process) override {
    const auto reason = process.refusal.reason;
    // A job need not run Python on each of its hosts.
    if (reason != capture::Refusal::Reason::NotPython && reason != capture::Refusal::Reason::Gone)
      send(MessageKind::Problem, explain(process, {}));
  }
  void notice(const capture::Notice& notice) override {
    send(MessageKind::Problem, explain(notice));
  }
  void failed(const std::string& reason) override {
    send(MessageKind::Problem, "sampling has stopped: " + reason);
  }
  void finished(const job::Summary& summary) override { counts_ = summary.totals.counts; }

 private:
  void send(MessageKind kind, std::string_view content) {
    const std::scoped_lock lock(output_);
    // A launcher may share one pipe among its tasks, in which only a short write stays whole.
    std::istringstream lines(wire_lines(host_, kind, content));
    for (std::string line; std::getline(lines, line);) {
      line += '\n';
      if (::write(STDOUT_FILENO, line.data(), line.size()) != std::ssize(line))
        is_cancelled_ = true;
    }
  }

  void send_alive() {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    send(MessageKind::Alive, fmt::format("{} {}", PYSAMPLE_VERSION,
                                         std::chrono::duration_cast<profile::Micros>(now).count()));
  }

  void beat(const std::stop_token& stop, bool stops_with_input) {
    for (pollfd input{stops_with_input ? STDIN_FILENO : -1, POLLIN, 0}; !stop.stop_requested();) {
      if (::poll(&input, 1, kHelperBeat.count()) > 0) {
        is_cancelled_ = true;
        input.fd = -1;
      }
      send_alive();
    }
  }

  // The hosts answer at different moments. Waits form a deadlock only if they hold at one moment,
  // so the helper goes on to tell which ranks have moved since its answer.
  void answer(const std::stop_token& stop) try {
    while (!has_found_all_ && !stop.stop_requested()) std::this_thread::sleep_for(kHelperBeat / 10);
    std::this_thread::sleep_for(kTimeForStacks);
    const auto deadline = std::chrono::steady_clock::now() + kLongestTimeForStacks;
    while (
        (update().empty() || (!has_sampled_all() && std::chrono::steady_clock::now() < deadline)) &&
        !stop.stop_requested())
      std::this_thread::sleep_for(kHelperBeat);
    reporting::Dump dump = read();
    std::map<const analysis::LiveRecording*, double> arrivals;
    for (const auto* recording : latest()) arrivals[recording] = recording->arrival();
    add_suspended(with_locals_, dump);
    for (const std::string& warning : dump.warnings) send(MessageKind::Problem, warning);
    for (send(MessageKind::Stacks, stacks_message(dump)); !stop.stop_requested();
         std::this_thread::sleep_for(kHelperBeat)) {
      update();
      std::string pids;
      for (const auto& [recording, arrival] : arrivals) {
        if (job::Seconds(recording->arrival() - arrival) < request.sampling.interval &&
            !recording->rates().has_exited)
          continue;
        for (const profile::Process& process : recording->reader().processes())
          pids += fmt::format("{} ", process.pid);
      }
      send(MessageKind::Moved, pids);
    }
  } catch (const std::exception& error) {
    failed(error.what());
    is_cancelled_ = true;
  }

  std::string host_;
  bool with_locals_;
  std::mutex output_;
  std::atomic<bool> is_cancelled_ = false, has_found_all_ = false;
  int recordings_ = 0;
  capture::Counts counts_;
};

}  // namespace

Words helper_options(const job::Request& request) {
  using Gpus = capture::Options::Gpus;
  const capture::Options& sampling = request.sampling;
  Words words{fmt::format("--interval={}", sampling.interval.count())};
  if (request.duration) words.push_back(fmt::format("--duration={}", request.duration->count()));
  for (const auto& [flag, is_set] : {std::pair{"--no-native", !sampling.native},
                                     {"--nonblocking", sampling.nonblocking},
                                     {"--no-subprocesses", !sampling.finds_children},
                                     {"--async", sampling.asyncio},
                                     {"--gpu", sampling.gpus == Gpus::AtOnce},
                                     {"--no-gpu", sampling.gpus == Gpus::Never},
                                     {"--budget", request.has_budget},
                                     {"--live", sampling.shares_tracer}}) {
    if (is_set) words.emplace_back(flag);
  }
  return words;
}

int run_helper(const Words& args) {
  using Gpus = capture::Options::Gpus;
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("job", takes("ID"), "the job whose processes to sample");
  add("step", "it runs under srun: use Slurm's name of the host, and stop when the input ends");
  add("stacks", "send the stacks once, in place of recordings");
  add("interval", takes("NS"), "the nanoseconds between ticks");
  add("duration", takes("S"), "stop after this long");
  add("budget", "lower the rate on crowded cores");
  add("live", "send more often, and take turns with a pysample that records");
  for (const char* flag :
       {"locals", "no-native", "nonblocking", "no-subprocesses", "async", "gpu", "no-gpu"})
    add(flag, "as for record or dump");
  const auto arguments = Arguments::with_command(args, options, kHelperHelp);
  if (!arguments) return 0;
  if (arguments->text("job").empty()) throw UsageError("name a job, as in --job 4711");
  const char* node =
      std::getenv("SLURMD_NODENAME");  // NOLINT(concurrency-mt-unsafe): one thread yet.
  Helper helper(arguments->has("step") && node != nullptr ? node : job::host_name(),
                arguments->has("locals"));
  capture::Options& sampling = helper.request.sampling;
  if (const auto nanos = arguments->number("interval", 1e4, 1e10, "nanoseconds"))
    sampling.interval = std::chrono::nanoseconds(std::llround(*nanos));
  if (const auto seconds = arguments->number("duration", 1e-6, 1e9, "seconds"))
    helper.request.duration = job::Seconds(*seconds);
  helper.request.has_budget = arguments->has("budget");
  sampling.native = !arguments->has("no-native");
  sampling.nonblocking = arguments->has("nonblocking");
  sampling.finds_children = !arguments->has("no-subprocesses");
  sampling.asyncio = arguments->has("async");
  sampling.shares_tracer = arguments->has("live");
  sampling.gpus = arguments->has("gpu")      ? Gpus::AtOnce
                  : arguments->has("no-gpu") ? Gpus::Never
                                             : Gpus::OnceOpened;
  if (!arguments->has("stacks")) helper.send_recordings();
  helper.run(arguments->text("job"), arguments->has("stacks"), arguments->has("step"));
  return 0;
}

}  // namespace pysample::cli
