#include "stacks_message.hpp"

#include <nlohmann/json.hpp>

namespace pysample::cli {
namespace {

using analysis::ProcessSnapshot;
using analysis::ThreadSnapshot;
using Tree = nlohmann::json;

Tree tree_of(std::span<const profile::Frame> frames) {
  Tree list = Tree::array();
  for (const profile::Frame& frame : frames)
    list.push_back({frame.kind, frame.name, frame.file, frame.library, frame.line});
  return list;
}

std::vector<profile::Frame> frames_in(const Tree& list) {
  std::vector<profile::Frame> frames;
  for (const Tree& frame : list)
    frames.push_back({frame.at(0), frame.at(1), frame.at(2), frame.at(3), frame.at(4)});
  return frames;
}

Tree tree_of(const ThreadSnapshot& thread, bool with_frames) {
  const analysis::Site& site = thread.site;
  Tree tree{{"tid", thread.thread.tid},
            {"name", thread.thread.name},
            {"state", {thread.sample.state, thread.sample.holds_gil, thread.sample.waits_for_ever}},
            {"site", {site.function, site.file, site.line, site.call}},
            {"mpi", Tree::object()}};
  for (const auto& [name, value] : to_attributes(thread.mpi))
    tree["mpi"][name] = std::visit([](const auto& plain) { return Tree(plain); }, value);
  if (with_frames)
    tree.update({{"frames", tree_of(thread.frames)}, {"variables", thread.variables}});
  return tree;
}

ThreadSnapshot thread_in(const Tree& tree) {
  const Tree &state = tree.at("state"), &site = tree.at("site");
  ThreadSnapshot thread{
      .thread = {.tid = tree.at("tid"), .name = tree.at("name")},
      .sample = {.state = state.at(0), .holds_gil = state.at(1), .waits_for_ever = state.at(2)},
      .site = {site.at(0), site.at(1), site.at(2), site.at(3)}};
  profile::Attributes attributes;
  for (const auto& [name, value] : tree.at("mpi").items()) {
    if (value.is_string()) {
      attributes[name] = value.get<std::string>();
    } else {
      attributes[name] = value.get<std::int64_t>();
    }
  }
  thread.mpi = profile::mpi_call_of(attributes);
  if (tree.contains("frames")) {
    thread.frames = frames_in(tree.at("frames"));
    tree.at("variables").get_to(thread.variables);
  }
  return thread;
}

Tree tree_of(const ProcessSnapshot& process, bool is_first) {
  Tree tree{{"pid", process.process.pid},
            {"likeness", process.likeness},
            {"seconds", process.seconds_in_place}};
  if (process.rank) tree.update({{"rank", *process.rank}, {"job", process.job}});
  if (process.world_size) tree["size"] = *process.world_size;
  if (is_first)
    tree.update({{"python", process.process.python}, {"command", process.process.command}});
  for (const ThreadSnapshot& thread : process.threads) {
    // The idle threads of libraries play no part in who waits for whom.
    if (is_first || &thread == process.threads.data() || !thread.site.file.empty() ||
        !thread.site.call.empty())
      tree["threads"].push_back(tree_of(thread, is_first));
  }
  return tree;
}

ProcessSnapshot process_in(const Tree& tree, const std::string& host) {
  ProcessSnapshot process{.process = {.pid = tree.at("pid"),
                                      .python = tree.value("python", ""),
                                      .command = tree.value("command", std::vector<std::string>())},
                          .seconds_in_place = tree.at("seconds"),
                          .host = host,
                          .job = tree.value("job", ""),
                          .likeness = tree.at("likeness")};
  if (tree.contains("rank")) process.rank = tree.at("rank").get<std::uint32_t>();
  if (tree.contains("size")) process.world_size = tree.at("size").get<std::uint32_t>();
  process.threads.reserve(tree.at("threads").size());
  for (const Tree& thread : tree.at("threads")) process.threads.push_back(thread_in(thread));
  if (process.threads.empty()) throw std::runtime_error("a process has no thread");
  return process;
}

}  // namespace

std::string stacks_message(const reporting::Dump& dump) {
  std::set<const ProcessSnapshot*> firsts;
  for (const reporting::DumpPart& part : parts_of(dump)) {
    for (const analysis::Group& group : part.groups) firsts.insert(group.first);
  }
  Tree list = Tree::array();
  for (const ProcessSnapshot& process : dump.processes) {
    Tree& tree = list.emplace_back(tree_of(process, firsts.contains(&process)));
    for (const reporting::SuspendedStack& stack : dump.suspended_in({.first = &process}))
      tree["suspended"].push_back(
          {stack.is_greenlet, stack.names, tree_of(stack.frames), stack.variables});
  }
  return list.dump(-1, ' ', false, Tree::error_handler_t::replace);
}

void DumpMerger::add(const std::string& host, std::string_view message) {
  for (const Tree& tree : Tree::parse(message)) {
    ProcessSnapshot& process = dump_.processes.emplace_back(process_in(tree, host));
    for (const Tree& stack : tree.value("suspended", Tree::array()))
      dump_.suspended[&process].push_back(
          {stack.at(0), stack.at(1), frames_in(stack.at(2)), stack.at(3)});
    keep_frames_once(process);
  }
}

// Each of a thousand hosts may send the same hundreds of stacks.
void DumpMerger::keep_frames_once(ProcessSnapshot& process) {
  const auto [entry, is_new] =
      firsts_.try_emplace({process.rank.has_value(), process.job, process.likeness}, &process);
  if (is_new) return;
  ProcessSnapshot* later =
      process.rank < entry->second->rank ? std::exchange(entry->second, &process) : &process;
  for (ThreadSnapshot& thread : later->threads) {
    thread.frames = std::vector<profile::Frame>();
    thread.variables.clear();
  }
  dump_.suspended.erase(later);
}

}  // namespace pysample::cli
