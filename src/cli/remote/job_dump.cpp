#include "job_dump.hpp"

#include <sstream>

#include "../messages.hpp"
#include "helper.hpp"
#include "hosts.hpp"
#include "stacks_message.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;

// The search for suspended tasks alone may take 20 s.
constexpr auto kLongestAnswer = 30s;
// What a helper says of its ranks is at most this old.
constexpr auto kAgeOfNews = 500ms;

struct HostsNews {
  Hosts::Clock::time_point time;
  std::string moved;
};

// A rank counts as in its place only if it is known to have stayed there until `moment`, by which
// all hosts had answered.
void forget_broken_waits(const std::map<std::string, HostsNews>& news,
                         Hosts::Clock::time_point moment, reporting::Dump& dump) {
  for (analysis::ProcessSnapshot& process : dump.processes) {
    const HostsNews& latest = news.at(process.host);
    const bool has_moved =
        latest.moved.find(" " + std::to_string(process.process.pid) + " ") != std::string::npos;
    const bool has_stayed = !has_moved && latest.time >= moment + kAgeOfNews;
    process.seconds_in_place =
        has_stayed ? std::max(process.seconds_in_place, job::Seconds(kAgeOfNews).count()) : 0;
    if (has_moved && !process.threads.front().site.call.empty()) ++dump.moved;
  }
}

}  // namespace

reporting::Dump dump_job(const JobAddress& address, job::Request request, bool with_locals) {
  // The helpers are stopped long before, unless this process is killed.
  request.duration = kLongestAnswer + 2 * address.wait;
  Words options = helper_options(request);
  options.emplace_back("--stacks");
  if (with_locals) options.emplace_back("--locals");

  reporting::Dump dump{.is_whole_job = true};
  DumpMerger merger(dump);
  std::map<std::string, HostsNews> news;  // Of the hosts that have answered.
  Hosts::Clock::time_point last_answer;
  Hosts hosts(address, options,
              [&](const std::string& host, MessageKind kind, std::string_view content) {
                if (kind == MessageKind::Moved)
                  news[host] = {Hosts::Clock::now(), " " + std::string(content)};
                if (kind != MessageKind::Stacks) return;
                news[host];
                merger.add(host, content);
                last_answer = Hosts::Clock::now();
              });
  const auto deadline = Hosts::Clock::now() + kLongestAnswer + address.wait;
  const auto has_answered = [&](const std::string& name, const Hosts::Host& /*host*/) {
    const auto latest = news.find(name);
    return latest != news.end() && latest->second.time >= last_answer + kAgeOfNews;
  };
  while (!hosts.are_settled(has_answered) && Hosts::Clock::now() < deadline) hosts.listen();
  if (dump.processes.empty()) throw UserError(hosts.explain_nothing());
  forget_broken_waits(news, last_answer, dump);
  dump.warnings = hosts.problems();
  dump.silent_hosts = hosts.silent();
  for (const auto& [name, host] : hosts.all()) {
    if (!host.has_ended && !news.contains(name)) dump.silent_hosts.insert(name);
  }
  hosts.drop_messages();
  hosts.finish();
  return dump;
}

}  // namespace pysample::cli
