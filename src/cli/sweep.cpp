#include "sweep.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "messages.hpp"
#include "pysample/export/output_file.hpp"
#include "pysample/job/command_runner.hpp"
#include "pysample/profile/text.hpp"
#include "refusals.hpp"
#include "sweep_file.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSweepHelp =
    R"(Usage: pysample sweep -L NAME A,B,C [--runs N] -o DIR/ -- COMMAND...

Runs COMMAND for each value, with {NAME} replaced, and records each run for `pysample diff DIR`.
The word {record} stands for `pysample record` into that run's folder. Without it, the whole command
is recorded. After an interruption, the same command goes on where it stopped.

Examples:
  pysample sweep -L n 1,2,4,8 -o study/ -- mpiexec -n {n} {record} -- python solve.py
  pysample sweep -L batch 16,64,256 --runs 3 -o study/ -- python train.py --batch {batch}
  pysample sweep -L t 1,2,4 -o study/ -- env OMP_NUM_THREADS={t} python x.py
  pysample sweep -L version main,branch --runs 10 -o gate/ -- python {version}/x.py
)";

constexpr std::string_view kRecordWord = "{record}";
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

bool is_placeholder_name(std::string_view name) {
  return !name.empty() && name.find_first_not_of(kNameLetters) == std::string_view::npos &&
         std::isdigit(static_cast<unsigned char>(name.front())) == 0;
}

Words split_values(std::string_view list) {
  Words values(1);
  for (std::size_t at = 0; at < list.size(); ++at) {
    if (list[at] == ',') {
      values.emplace_back();
    } else {
      values.back() += list[list.substr(at).starts_with("\\,") ? ++at : at];
    }
  }
  for (const std::string& value : values) {
    if (value.empty() || std::ranges::count(values, value) > 1)
      throw UsageError(
          fmt::format("-L takes different values with commas between them, as in 1,2,4, and not {}",
                      shell_word(list)));
  }
  return values;
}

// The option has two words, which Boost would not tell from a command that follows.
Words with_list_joined(Words args) {
  const auto end = std::ranges::find(args, "--");
  const auto option = std::find_if(args.begin(), end, [](const std::string& word) {
    return word == "-L" || word == "--parameter-list";
  });
  if (end - option > 2) {
    option[1] += '=' + option[2];
    args.erase(option + 2);
  }
  return args;
}

// Gives `word` with `value` for the placeholder. {{x}} is the text {x}, and ${X} is left to a
// shell.
std::string substituted(std::string_view word, const std::string& name, const std::string& value) {
  std::string result;
  for (std::size_t at = 0; at < word.size(); ++at) {
    const std::size_t close = word[at] == '{' ? word.find('}', at) : std::string_view::npos;
    const std::string_view inner =
        close != std::string_view::npos ? word.substr(at + 1, close - at - 1) : "";
    if (inner == name) {
      result += value;
      at = close;
    } else if (inner.starts_with('{') && is_placeholder_name(inner.substr(1)) &&
               word.substr(close).starts_with("}}")) {
      result.append(inner) += '}';
      at = close + 1;
    } else if (!is_placeholder_name(inner) || (at > 0 && word[at - 1] == '$')) {
      result += word[at];
    } else if (inner == "record") {
      throw UsageError("{record} must be a word of its own, since no shell reads the command");
    } else {
      throw UsageError(
          fmt::format("the command has {{{0}}}, but the parameter is {{{1}}}; for the "
                      "text {{{0}}}, write {{{{{0}}}}}",
                      inner, name));
    }
  }
  return result;
}

Words command_for(const Sweep& sweep, const std::string& value, const fs::path& folder) {
  // The ranks may start in another folder.
  const Words record{job::own_program(), "record", "-q", "-o", fs::absolute(folder) / ""};
  Words command;
  if (std::ranges::count(sweep.command, kRecordWord) == 0) (command = record).emplace_back("--");
  for (const std::string& word : sweep.command) {
    if (word == kRecordWord) {
      command.insert(command.end(), record.begin(), record.end());
    } else {
      command.push_back(substituted(word, sweep.parameter, value));
    }
  }
  return command;
}

Sweep parse_sweep(const Arguments& arguments) {
  const std::string list = arguments.text("parameter-list");
  const std::size_t sign = list.find('=');
  if (sign == std::string::npos)
    throw UsageError("name the parameter and its values, as in -L n 1,2,4");
  Sweep sweep{list.substr(0, sign), split_values(list.substr(sign + 1)), arguments.operands()};
  if (!is_placeholder_name(sweep.parameter) || sweep.parameter == "record")
    throw UsageError(fmt::format("{} cannot name a parameter; take a plain word such as n",
                                 shell_word(sweep.parameter)));
  if (sweep.command.empty()) throw UsageError("give a command after --");
  if (command_for(sweep, "a", ".") == command_for(sweep, "b", "."))
    throw UsageError(fmt::format("the command has no {{{}}}, so all its runs would be the same",
                                 sweep.parameter));
  for (const Words& words : {sweep.values, sweep.command}) {
    for (const std::string& word : words) {
      if (profile::valid_utf8(word) != word)
        throw UsageError(
            fmt::format("{} is not UTF-8; put that word into a script", shell_word(word)));
    }
  }
  return sweep;
}

class Sweeper {
 public:
  Sweeper(Sweep sweep, fs::path folder, std::optional<job::Seconds> limit)
      : sweep_(std::move(sweep)), folder_(std::move(folder)), limit_(limit) {
    if (const auto earlier = read_sweep(folder_)) {
      if (earlier->parameter != sweep_.parameter || earlier->command != sweep_.command)
        throw UserError(fmt::format("{} holds a sweep of another command; give -o another folder",
                                    shell_word(folder_.native())));
      sweep_.runs = earlier->runs;
      tell_of_unlisted_values();
      if (const auto count =
              std::erase_if(sweep_.runs, [this](const auto& run) { return is_outdated(run); }))
        say(fmt::format("the script has changed, so {} will be made again", counted(count, "run")));
    }
    if (std::error_code error; !fs::create_directories(folder_, error) && error)
      throw UserError(exporting::explain_write_error(folder_, error.value()));
    write_sweep(folder_, sweep_);
  }

  // Returns the signal that has interrupted it, or 0.
  int run(unsigned repeats, unsigned warmups) {
    std::vector<Sweep::Run> due;
    for (unsigned repeat = 1; repeat <= repeats; ++repeat) {
      for (const std::string& value : sweep_.values) {
        if (std::ranges::none_of(sweep_.runs, [&](const Sweep::Run& run) {
              return run.value == value && run.repeat == repeat && run.failure.empty();
            }))
          due.push_back({value, repeat});
      }
    }
    if (due.empty())
      say("all runs are there from before, so none is made; to measure anew, give -o another "
          "folder");
    const std::size_t all = repeats * sweep_.values.size();
    std::set<std::string> warm;
    const auto start = capture::Clock::now();
    for (std::size_t done = 0; done < due.size(); ++done) {
      const double each =
          job::Seconds(capture::Clock::now() - start).count() / static_cast<double>(done);
      say(fmt::format("run {} of {}: {}{}", all - due.size() + done + 1, all, label_of(due[done]),
                      done < sweep_.values.size()
                          ? ""
                          : fmt::format("; about {} left",
                                        analysis::seconds_text(
                                            each * static_cast<double>(due.size() - done)))));
      for (unsigned left = warm.insert(due[done].value).second ? warmups : 0; left > 0; --left) {
        if (const int signal = warm_up(due[done])) return signal;
      }
      if (const int signal = measure(due[done])) return signal;
    }
    return 0;
  }

  [[nodiscard]] const Sweep& sweep() const { return sweep_; }

 private:
  [[nodiscard]] std::string label_of(const Sweep::Run& run) const {
    return fmt::format("{} = {}, repeat {}", sweep_.parameter, shell_word(run.value), run.repeat);
  }

  void tell_of_unlisted_values() const {
    Words unlisted;
    for (const Sweep::Run& run : sweep_.runs) {
      const std::string word = shell_word(run.value);
      if (run.failure.empty() && std::ranges::count(sweep_.values, run.value) == 0 &&
          std::ranges::count(unlisted, word) == 0)
        unlisted.push_back(word);
    }
    if (unlisted.empty()) return;
    say(fmt::format(
        "the runs with {} = {} are kept, but `diff` takes only the values of the last -L",
        sweep_.parameter, fmt::join(unlisted, ", ")));
  }

  [[nodiscard]] bool is_outdated(const Sweep::Run& run) const {
    std::error_code unknown;
    const auto made = fs::last_write_time(folder_ / run.folder, unknown);
    return std::ranges::any_of(
        command_for(sweep_, run.value, folder_), [&](const std::string& word) {
          return word.ends_with(".py") && fs::last_write_time(word, unknown) > made;
        });
  }

  // Making the folder claims its name. One that an interrupted run has left stays as it is.
  [[nodiscard]] std::string new_folder(const Sweep::Run& run, std::string_view suffix) const {
    constexpr std::size_t kLongestValue = 60;
    std::string value =
        run.value.substr(run.value.size() - std::min(run.value.size(), kLongestValue));
    std::ranges::replace_if(
        value,
        [](char letter) {
          return kNameLetters.find(letter) == std::string_view::npos && letter != '.' &&
                 letter != '-';
        },
        '_');
    for (unsigned attempt = 1;; ++attempt) {
      std::string name = fmt::format("{}={}.{}{}", sweep_.parameter, value, suffix,
                                     attempt > 1 ? fmt::format("-{}", attempt) : "");
      if (fs::create_directory(folder_ / name)) return name;
    }
  }

  job::CommandRunner::Outcome launch(const Sweep::Run& run, const fs::path& folder) {
    const Words command = command_for(sweep_, run.value, folder);
    try {
      return runner_.run(command, limit_);
    } catch (const job::LaunchError& error) {
      say(explain(error, command.front()));
      return {{exit_status_of(error)}};
    }
  }

  int warm_up(const Sweep::Run& run) {
    const fs::path folder = folder_ / new_folder(run, "warm-up");
    const int signal = launch(run, folder).interruption;
    fs::remove_all(folder);
    return signal;
  }

  int measure(Sweep::Run run) {
    run.folder = new_folder(run, fmt::format("run{}", run.repeat));
    const auto [exit, has_timed_out, interruption] = launch(run, folder_ / run.folder);
    if (interruption != 0) return interruption;
    if (has_timed_out) {
      run.failure = fmt::format("timed out after {:g} s", limit_.value_or(job::Seconds()).count());
    } else if (exit.signal != 0) {
      run.failure = fmt::format("was ended by signal {}", exit.signal);
    } else if (exit.status != 0) {
      run.failure = fmt::format("exited with status {}", exit.status);
    } else if (fs::is_empty(folder_ / run.folder)) {
      run.failure =
          "left no recording, since it ran no Python on this host or the folder is not shared";
    }
    if (!run.failure.empty())
      warn(fmt::format("{} {}, and is left out", label_of(run), run.failure));
    std::erase_if(sweep_.runs, [&](const Sweep::Run& old) {
      return old.value == run.value && old.repeat == run.repeat;
    });
    sweep_.runs.push_back(std::move(run));
    write_sweep(folder_, sweep_);
    return 0;
  }

  Sweep sweep_;
  fs::path folder_;
  std::optional<job::Seconds> limit_;
  job::CommandRunner runner_;
};

}  // namespace

int run_sweep(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("parameter-list,L", takes("NAME A,B,C"),
      "the parameter and its values; \\, is a comma within one");
  add("output,o", takes("DIR/"), "the folder for the runs");
  add("runs", takes("N"), "how often to run each value; the values take turns (default: 1)");
  add("warmup", takes("N"), "runs of each value before its first, which are not kept (default: 0)");
  add("timeout", takes("SECONDS"), "end a run after this long, and leave it out");
  const auto arguments = Arguments::with_command(with_list_joined(args), options, kSweepHelp);
  if (!arguments) return 0;
  Sweep sweep = parse_sweep(*arguments);
  const fs::path folder = arguments->text("output");
  if (folder.empty()) throw UsageError("name a folder for the runs, as in -o study/");
  const auto repeats = static_cast<unsigned>(
      arguments->number("runs", 1, 1e4, "a number from 1 to 10,000").value_or(1));
  const auto warmups = static_cast<unsigned>(
      arguments->number("warmup", 0, 1e4, "a number from 0 to 10,000").value_or(0));
  const auto limit = arguments->number("timeout", 1e-3, 1e9, "a number of seconds");

  Sweeper sweeper(std::move(sweep), folder,
                  limit ? std::optional(job::Seconds(*limit)) : std::nullopt);
  if (const int signal = sweeper.run(repeats, warmups)) {
    say("interrupted; the same command goes on from here");
    job::die_by(signal);
  }
  const std::vector<Sweep::Run>& runs = sweeper.sweep().runs;
  const auto good = static_cast<std::size_t>(std::ranges::count(runs, "", &Sweep::Run::failure));
  if (good == 0) throw UserError("every run has failed; see the messages above");
  if (good < runs.size())
    warn(
        fmt::format("{} failed; the same command tries again", counted(runs.size() - good, "run")));
  say("next: pysample diff " + shell_word(folder.native()));
  return 0;
}

}  // namespace pysample::cli
