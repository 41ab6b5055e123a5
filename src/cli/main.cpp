// A launched program inherits this process's signal dispositions, signal mask and descriptors, so
// nothing here may change them.
#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <boost/program_options/errors.hpp>
#include <new>

#include "convert.hpp"
#include "diff.hpp"
#include "dump.hpp"
#include "messages.hpp"
#include "record.hpp"
#include "remote/helper.hpp"
#include "report.hpp"
#include "sweep.hpp"
#include "top.hpp"

namespace pysample::cli {
namespace {

using Words = std::vector<std::string>;

constexpr int kFailure = 1;
constexpr int kUsageFailure = 2;

struct Command {
  std::string_view name;
  int (*run)(const Words&);
};

constexpr std::array kCommands{
    Command{"record", run_record},   Command{"report", run_report}, Command{"dump", run_dump},
    Command{"diff", run_diff},       Command{"top", run_top},       Command{"flame", run_flame},
    Command{"convert", run_convert}, Command{"sweep", run_sweep},   Command{"helper", run_helper},
};

constexpr std::string_view kHelp = R"(pysample: a sampling profiler for Python and MPI jobs

Usage:
  pysample record [options] (--pid PID | -- COMMAND...)   sample a program, one file per rank
  pysample report PATH... [--json | -o report.html]       say why it is slow
  pysample dump (--pid PID | --job ID) [--locals]         print the stacks now
  pysample top (--pid PID | -- COMMAND...)                watch it live
  pysample flame PATH... [-o flame.svg]                   draw a flame graph
  pysample convert PATH... [-f FORMAT] -o OUT             write it for another viewer
  pysample sweep -L NAME A,B,C -o DIR/ -- COMMAND...      run it for each value
  pysample diff (OLD NEW | DIR) [--json | -o diff.html]   compare runs, or study a sweep
  pysample --version

Examples:
  pysample record -o out.prof -- python x.py
  pysample record --pid 12345 -d 30
  mpiexec -np 16 pysample record -o profiles/ -- python x.py
  pysample record --job 4711 -d 30 -o profiles/           a running Slurm job, also for top
  pysample report profiles/
  pysample flame profiles/ --by-rank
  pysample convert out.prof -o out.json

`pysample COMMAND --help` lists a command's options.
)";

const Command* find_command(std::string_view name) {
  const auto* found = std::ranges::find(kCommands, name, &Command::name);
  return found == kCommands.end() ? nullptr : found;
}

int dispatch(const Words& words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", kHelp);
    return kUsageFailure;
  }
  const std::string& first = words.front();
  if (const Command* command = find_command(first)) {
    return command->run({words.begin() + 1, words.end()});
  }
  if (first == "--version" || first == "-V") {
    fmt::print("pysample {}\n", PYSAMPLE_VERSION);
    return 0;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    const Command* topic = words.size() > 1 ? find_command(words[1]) : nullptr;
    if (topic != nullptr) return topic->run({"--help"});
    fmt::print("{}", kHelp);
    return 0;
  }
  throw UsageError(fmt::format("unknown command {}", shell_word(first)));
}

int usage_failure(const Words& words, std::string_view message) {
  const bool in_command = !words.empty() && find_command(words.front()) != nullptr;
  give_up(
      fmt::format("{} (see `pysample {}--help`)", message, in_command ? words.front() + " " : ""));
  return kUsageFailure;
}

// Any thread can run out of memory, and its message reaches the user.
struct OutOfMemory : std::bad_alloc {
  [[nodiscard]] const char* what() const noexcept override {
    return "pysample has run out of memory";
  }
};

int run(const Words& words) {
  // A thread's heap otherwise grows by a system call for every few kilobytes.
  ::mallopt(M_TOP_PAD, 1 << 20);
  std::set_new_handler([] { throw OutOfMemory(); });
  try {
    return dispatch(words);
  } catch (const UsageError& error) {
    return usage_failure(words, error.what());
  } catch (const boost::program_options::error& error) {
    return usage_failure(words, error.what());
  } catch (const std::bad_alloc&) {
    say("out of memory; raise the limit, or read less at once with --rank, --from and --to");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return kFailure;
}

}  // namespace
}  // namespace pysample::cli

int main(int argc, char** argv) {
  return pysample::cli::run({argv + std::min(argc, 1), argv + argc});
}
