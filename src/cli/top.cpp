#include "top.hpp"

#include <thread>

#include "arguments.hpp"
#include "live_job.hpp"
#include "messages.hpp"
#include "refusals.hpp"
#include "remote/job_recording.hpp"
#include "top/held_output.hpp"
#include "top/top_view.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kTopHelp =
    R"(Usage: pysample top [options] (--pid PID | --job ID | -- COMMAND...)

Shows each rank's CPU, MPI share, memory and I/O, and the hot functions and lines, live. A launched
program's output is held back until top ends, and the program runs on to its own end.

Keys: q quits, p pauses, s sorts the ranks, t sorts functions by self or total time, up and down
pick a rank, a picks all, r resets the hotspots.

Examples:
  pysample top --pid $(pgrep -n mpiexec)
  pysample top --job 4711
  pysample top -- mpiexec -np 4 python x.py
)";

constexpr auto kKeyPoll = 40ms;
constexpr auto kRefresh = 500ms;

// Draws on a thread of its own, so that a slow terminal never keeps a sampled thread stopped.
class Top final : public LiveJob {
 public:
  explicit Top(const Words& command) : LiveJob(command) {
    request.cancelled = &quit_;
    request.progress = true;
    if (!command.empty()) held_ = std::make_unique<HeldOutput>();
  }

  [[nodiscard]] bool has_shown() const { return has_shown_; }
  void note_silent(const std::set<std::string>& hosts) {
    const std::scoped_lock lock(terminal_);
    silent_hosts_ = hosts;
  }

  void started(const job::OutputFiles& /*files*/) override {
    has_shown_ = true;
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
  void progress(const job::Progress& /*progress*/) override { suspended_ = false; }
  void suspending() override {
    const std::scoped_lock lock(terminal_);
    suspended_ = true;
    screen_.give_back();
  }
  void finished(const job::Summary& /*summary*/) override {
    const bool by_key = quit_.exchange(true);
    suspending();
    say_problems();
    if (by_key && held_) say("the program runs on; Ctrl-C ends it");
    if (!by_key && has_shown_) say("sampling has ended");
  }

 private:
  void run(const std::stop_token& stop) {
    TopView view;
    TopView::Recordings recordings;
    for (Clock::time_point next; !stop.stop_requested(); std::this_thread::sleep_for(kKeyPoll)) {
      const std::scoped_lock lock(terminal_);
      if (quit_ && suspended_ && held_) held_->pass_on();
      if (quit_ || suspended_) continue;
      bool has_changed = Clock::now() >= next;
      if (has_changed) {
        view.update(recordings = update(), silent_hosts_);
        next = Clock::now() + kRefresh;
      }
      for (int key = 0; (key = screen_.key()) != Screen::kNoKey; has_changed = true) {
        if (key == 'q') quit_ = true;
        view.press(key, recordings);
      }
      const auto [rows, columns] = screen_.rows_and_columns();
      if (has_changed) screen_.draw(view.lines(rows, columns));
    }
  }

  Screen screen_;
  std::unique_ptr<HeldOutput> held_;
  std::mutex terminal_;
  std::set<std::string> silent_hosts_;
  std::atomic<bool> quit_ = false, suspended_ = false, has_shown_ = false;
  std::jthread thread_;
};

}  // namespace

int run_top(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("pid,p", takes("PID"), "attach to this process, or to mpiexec");
  add_job_options(options);
  add("rate,r", takes("HZ"), "samples a second (default: 100)");
  add("gpu", "show the GPUs from the start, rather than once the program has opened one");
  add("no-native", "leave out native frames, and so the MPI share");
  add("no-subprocesses", "leave out the children of a Python process");
  add("nonblocking", "never stop a thread: a running one then has no native frames");
  const auto arguments = Arguments::with_command(args, options, kTopHelp);
  if (!arguments) return 0;
  const auto address = job_address_in(*arguments);
  const pid_t pid = address ? 0 : arguments->pid_or_command();
  const double rate =
      arguments->number("rate", 1, 10'000, "1 to 10000 samples a second").value_or(100);

  job::Exit exit;
  try {
    Top top(arguments->operands());
    top.request.sampling.interval =
        std::chrono::round<std::chrono::nanoseconds>(job::Seconds(1 / rate));
    top.request.sampling.native = !arguments->has("no-native");
    top.request.sampling.nonblocking = arguments->has("nonblocking");
    if (arguments->has("gpu")) top.request.sampling.gpus = capture::Options::Gpus::AtOnce;
    top.request.sampling.finds_children = !arguments->has("no-subprocesses");
    if (address) {
      record_job(*address, top.request, top, [&top](const auto& hosts) { top.note_silent(hosts); });
      return top.has_shown() ? 0 : 1;
    }
    if (pid != 0) {
      job::record_process(pid, top.request, top);
      return top.has_shown() ? 0 : 1;
    }
    exit = job::record_command(arguments->operands(), top.request, top);
  } catch (const job::LaunchError& error) {
    say(explain(error, arguments->operands().front()));
    return exit_status_of(error);
  }
  if (exit.signal != 0) job::die_by(exit.signal);
  return exit.status;
}

}  // namespace pysample::cli
