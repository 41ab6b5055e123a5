#include "job_recording.hpp"

#include <fmt/format.h>

#include <csignal>
#include <sstream>

#include "../messages.hpp"
#include "helper.hpp"
#include "hosts.hpp"
#include "pysample/analysis/clocks.hpp"
#include "pysample/profile/recording_reader.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;

// One of this many messages has most likely come without a delay, and so shows the host's clock.
constexpr std::size_t kBeatsForClock = 3;
constexpr auto kNewsInterval = 500ms;

std::atomic<bool> is_interrupted =
    false;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void catch_interruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // The first signal asks for the last samples, and a second one ends this process at once.
    struct sigaction action {
    }, before{};
    action.sa_handler = [](int) { is_interrupted = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    ::sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN || signal == SIGINT) ::sigaction(signal, &action, nullptr);
  }
}

// Writes the recordings that the helpers send to files or streams, as the request says.
class Arrivals {
 public:
  Arrivals(const job::Request& request, job::Listener& listener)
      : request_(request), listener_(listener) {}

  void take(const std::string& host, MessageKind kind, std::string_view content) {
    if (!leads_) {
      held_.emplace_back(host, kind, content);
    } else if (kind == MessageKind::Recording) {
      const std::size_t space = content.find(' ');
      add_bytes(host, std::string(content.substr(0, space)), content.substr(space + 1));
    } else if (capture::Counts counts;
               std::istringstream(std::string(content)) >> counts.ticks >> counts.missed_ticks) {
      if (counts.ticks > summary.totals.counts.ticks) summary.totals.counts = counts;
    }
  }
  void forget_held() { held_.clear(); }

  // A recording's first bytes have its start, so they are held until the clocks are known.
  void release(const Hosts& hosts) {
    std::vector<std::pair<std::string, profile::Micros>> leads;
    for (const auto& [name, host] : hosts.all()) {
      if (host.beats >= kBeatsForClock) leads.emplace_back(name, host.clock_lead);
    }
    leads_ = analysis::leads_over_majority(leads);
    for (const auto& [host, kind, content] : std::exchange(held_, {})) take(host, kind, content);
  }

  [[nodiscard]] bool has_any() const { return !summary.files.empty(); }

  job::Summary summary;
  bool has_failed = false;

 private:
  void add_bytes(const std::string& host, const std::string& number, std::string_view bytes) try {
    if (has_failed) return;
    const auto [entry, is_new] = sinks_.try_emplace({host, number});
    if (!is_new) return entry->second ? entry->second(bytes) : void();
    std::istringstream input{std::string(bytes)};
    profile::Header header = profile::RecordingReader(input).header();
    header.correct_clock((*leads_)[host]);
    entry->second = open(header);
    if (!entry->second) return;
    const profile::RecordingWriter writes_header(header, entry->second);
    if (summary.files.size() > 1) return;
    listener_.started(summary.files.front());
    listener_.has_sampled();
  } catch (const std::filesystem::filesystem_error& error) {
    has_failed = true;
    listener_.notice({capture::Notice::Kind::WriteFailed, 0,
                      fmt::format("{}: {}", error.path1().string(), error.code().message())});
  }

  profile::RecordingWriter::Sink open(const profile::Header& header) {
    if (!request_.wants(header.placement)) {
      summary.passed_over = true;
      return {};
    }
    if (request_.open_stream) {
      summary.files.emplace_back();
      return request_.open_stream();
    }
    job::OutputPlan plan = request_.output;
    // A name without a rank replaces a file, and each host may have processes without a rank.
    if (!header.placement && !plan.stem.empty() && std::exchange(has_unranked_, true))
      plan.stem += fmt::format(".{}", summary.files.size());
    summary.files.push_back(create_files(plan, {header.placement, header.host, ::getpid()}));
    return [this, index = summary.files.size() - 1](std::string_view bytes) {
      summary.files[index].append(bytes);
    };
  }

  const job::Request& request_;
  job::Listener& listener_;
  std::vector<std::tuple<std::string, MessageKind, std::string>> held_;
  std::optional<analysis::ClockLeads> leads_;
  std::map<std::pair<std::string, std::string>, profile::RecordingWriter::Sink> sinks_;
  bool has_unranked_ = false;
};

}  // namespace

void record_job(const JobAddress& address, const job::Request& request, job::Listener& listener,
                const std::function<void(const std::set<std::string>&)>& show_silent) {
  job::raise_descriptor_limit();
  Arrivals arrivals(request, listener);
  Hosts hosts(address, helper_options(request),
              [&arrivals](auto&&... message) { arrivals.take(message...); });
  if (!request.open_stream)
    check_writable(request.output, {std::nullopt, job::host_name(), ::getpid()});
  const auto gather = [&hosts] {
    while (!hosts.are_settled(
        [](const auto&, const Hosts::Host& host) { return host.beats >= kBeatsForClock; }))
      hosts.listen();
  };
  auto start = Hosts::Clock::now();
  gather();
  if (hosts.restart_without_silent()) {
    arrivals.forget_held();
    start = Hosts::Clock::now();
    gather();
  }
  catch_interruptions();
  arrivals.release(hosts);

  job::Progress& totals = arrivals.summary.totals;
  for (auto next_news = start; !hosts.are_settled([](auto&&...) { return false; });
       hosts.listen()) {
    if (is_interrupted || arrivals.has_failed ||
        (request.cancelled != nullptr && *request.cancelled))
      break;
    if (Hosts::Clock::now() < next_news) continue;
    next_news = Hosts::Clock::now() + kNewsInterval;
    if (show_silent) show_silent(hosts.silent());
  }
  totals.elapsed = std::min<job::Seconds>(Hosts::Clock::now() - start,
                                          request.duration.value_or(job::Seconds::max()));
  hosts.finish();
  if (!arrivals.has_any() && !arrivals.summary.passed_over)
    throw UserError(hosts.explain_nothing());
  const std::set<std::string> silent = hosts.silent();
  arrivals.summary.complete = silent.empty() && !arrivals.has_failed;
  listener.finished(arrivals.summary);
  for (const std::string& problem : hosts.problems()) warn(problem);
  if (!silent.empty()) {
    warn(
        fmt::format("no answer from {}, whose ranks are missing or end early. Unless the job has "
                    "ended, such a host may be what holds it up",
                    analysis::names_text(silent)));
  }
}

}  // namespace pysample::cli
