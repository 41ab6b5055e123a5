// Users' scripts rely on these keys: add new ones, but never rename or remove one.
#include "mpi_json.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/report/dump.hpp"
#include "pysample/report/report.hpp"
#include "steps_output.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;
using profile::Counter;

// Beyond these, the rows of functions and of lines have next to no time, and only make the file
// large.
constexpr std::size_t kMaxRows = 1000;

Json rate_json(double interval) { return interval > 0 ? Json(rounded(1 / interval)) : Json(); }

Json with_split(Json entry, const Split& time) {
  for (std::size_t index = 0; index < kRankActivityCount; ++index) {
    entry[std::string(kActivityNames.at(index).key) + "_s"] = rounded(time.seconds.at(index));
  }
  return entry;
}

std::string with_code(const std::string& text, const std::string& code) {
  return profile::valid_utf8(code.empty() ? text : text + '\n' + code);
}

Json job_id(const Job& job) {
  return job.has_launcher() ? Json(profile::valid_utf8(job.name)) : Json();
}

// Adds the counters that are times if `times` is set, and otherwise all the other counters. Times
// are in seconds and sizes in bytes. A counter that the recording lacks is null.
Json with_counters(Json entry, const profile::Usage& usage, std::size_t counter_count, bool times) {
  using Unit = profile::CounterInfo::Unit;
  for (const profile::CounterInfo& counter : profile::kCounters) {
    if (counter.json_key == nullptr || (counter.unit == Unit::Microseconds) != times) continue;
    Json& value = entry[counter.json_key];
    if (static_cast<std::size_t>(counter.id) >= counter_count) continue;
    value = times ? Json(usage.seconds(counter.id))
                  : Json(usage[counter.id] * (counter.unit == Unit::Kibibytes ? 1024 : 1));
  }
  return entry;
}

Json process_json(const Job& job, const RankSummary& rank, const ProcessSummary& process) {
  const profile::Limits& limits = process.limits;
  Json entry{{"rank", or_null(rank.rank())},
             {"job", job_id(job)},
             {"host", profile::valid_utf8(rank.header.host)},
             {"clock_lead_s", profile::in_seconds(rank.header.clock_lead)},
             {"pid", process.process.pid},
             {"wall_s", rounded(process.time.total())}};
  entry = with_counters(std::move(entry), process.usage, rank.counter_count, true);
  entry = with_split(std::move(entry), process.time);
  entry = with_counters(std::move(entry), process.usage, rank.counter_count, false);
  entry.update(
      {{"samples", process.samples},
       {"missed", rank.missed},
       {"rate_hz", rate_json(rank.interval())},
       {"complete", rank.complete},
       {"path", profile::valid_utf8(rank.path)},
       {"kind", profile::valid_utf8(process.role)},
       {"parent_pid", process.process.parent_pid},
       {"python", profile::valid_utf8(process.process.python)},
       {"command", json_texts(process.process.command)},
       {"cores", limits.cores},
       {"cpu_limit",
        limits.cpu_quota_percent != 0 ? Json(limits.cpu_quota_percent / 100.0) : Json()},
       {"memory_limit_bytes", limits.memory_bytes != 0 ? Json(limits.memory_bytes) : Json()},
       {"thread_variables", json_texts(limits.thread_variables)},
       {"max_threads", process.most_threads},
       {"threads", Json::array()}});
  const bool is_command = rank.exit && rank.exit->pid == process.process.pid;
  entry.update(exit_json(is_command ? rank.exit : std::nullopt));
  for (const auto& [thread, times] : process.threads) {
    entry["threads"].push_back({{"tid", thread.tid},
                                {"name", profile::valid_utf8(thread.name)},
                                {"cpu_s", static_cast<double>(times.on_cpu) / 1e6},
                                {"runqueue_s", static_cast<double>(times.in_run_queue) / 1e6}});
  }
  return entry;
}

Json peak_json(const profile::ResidentMemory& peak, bool knows_kinds) {
  const auto kind = [&](double bytes) { return knows_kinds ? Json(std::llround(bytes)) : Json(); };
  return {{"peak_rss_bytes", std::llround(peak.total())},
          {"private_bytes", kind(peak.private_bytes)},
          {"shared_bytes", kind(peak.shared_bytes)},
          {"file_bytes", kind(peak.file_bytes)}};
}

void add_memory(const Job& job, const RankSummary& rank, std::size_t rank_count, Json& result) {
  constexpr std::size_t kRowsOfAllRanks = 20'000;
  constexpr std::size_t kLeastRowsOfRank = 50;
  const Json owner{{"rank", or_null(rank.rank())}, {"job", job_id(job)}};
  const auto unexplained = rank.unexplained_bytes();
  const bool knows_kinds = rank.memory.knows_kinds();
  Json& memory = result["memory"].emplace_back(owner);
  memory.update(peak_json(rank.memory.at_peak(), knows_kinds));
  memory.update(
      {{"copied_bytes", knows_kinds ? Json(std::llround(rank.memory.copied_bytes())) : Json()},
       {"unexplained_bytes", unexplained ? Json(std::llround(*unexplained)) : Json()},
       {"allocations_complete", rank.allocations ? Json(rank.allocations->is_complete) : Json()}});
  if (!rank.allocations) return;
  for (const LineAllocations* line : rank.allocations->largest_lines(
           std::clamp(kRowsOfAllRanks / rank_count, kLeastRowsOfRank, kMaxRows))) {
    result["allocations"]
        .emplace_back(with_site(owner, line->site))
        .update({{"peak_bytes", line->sum.peak_bytes},
                 {"live_bytes", line->sum.live_bytes},
                 {"allocated_bytes", line->sum.allocated_bytes},
                 {"estimated", line->is_estimated}});
  }
}

Json job_json(const Job& job) {
  const auto counts = job.mpi_counts();
  double profiler = 0;
  for (const RankSummary& rank : job.ranks) profiler += profile::in_seconds(rank.profiler_cpu);
  Json entry = with_split({{"job", job_id(job)},
                           {"name", profile::valid_utf8(job.name)},
                           {"ranks", job.ranks.size()},
                           {"real_s", rounded(job.real_seconds())},
                           {"user_s", job.total(Counter::UserTime) / 1e6},
                           {"system_s", job.total(Counter::SystemTime) / 1e6},
                           {"profiler_cpu_s", rounded(profiler)},
                           {"rate_hz", rate_json(job.interval())},
                           {"efficiency", efficiency_json(job.efficiency())},
                           {"blind_spots", blind_spots(job)},
                           {"mpi_counts_complete", counts ? Json(counts->is_complete) : Json()}},
                          job.time());
  entry.update(exit_json(job.exit()));
  const auto use = slurm_use(job);
  entry["slurm"] = !use ? Json()
                        : Json{{"cores", use->cores},
                               {"cores_used", rounded(use->share_of_cores)},
                               {"memory_used", rounded_or_null(use->share_of_memory)},
                               {"time_used", rounded_or_null(use->share_of_time)}};
  entry.update(peak_json(job.peak_of_host(), job.ranks.front().memory.knows_kinds()));
  return entry;
}

Json call_json(const Report& report, const CallRow& row) {
  return with_site({{"call", profile::valid_utf8(row.site.call)},
                    {"seconds", rounded(row.seconds)},
                    {"ranks", row.ranks},
                    {"min_s", rounded(row.least)},
                    {"mean_s", rounded(row.seconds / static_cast<double>(row.ranks.size()))},
                    {"max_s", rounded(row.most)},
                    {"job", job_id(report.jobs[row.job])}},
                   row.site);
}

Json gpu_json(const Job& job, const GpuSummary& gpu) {
  return with_gpu_values({{"uuid", profile::valid_utf8(gpu.device.uuid)},
                          {"name", profile::valid_utf8(gpu.device.name)},
                          {"host", profile::valid_utf8(gpu.host)},
                          {"job", job_id(job)},
                          {"ranks", gpu.ranks},
                          {"seconds", rounded(gpu.seconds)},
                          {"other_pids", gpu.other_pids},
                          {"note", json_text(gpu.device.note)}},
                         gpu.values);
}

Json frames_json(std::span<const profile::Frame> stack, const VariablesAt& variables) {
  Json frames = Json::array();
  for (std::size_t index = stack.size(); index-- > 0;) {
    const profile::Frame& frame = stack[index];
    Json& entry = frames.emplace_back(Json{{"function", profile::valid_utf8(display_name(frame))},
                                           {"file", json_text(frame.file)},
                                           {"line", frame.line != 0 ? Json(frame.line) : Json()},
                                           {"library", json_text(frame.library)},
                                           {"kind", kind_name(frame.kind)}});
    if (const Variables* own = variables(index)) {
      entry["locals"] = Json::object();
      for (const auto& [name, value] : *own)
        entry["locals"][profile::valid_utf8(name)] = profile::valid_utf8(value);
    }
  }
  return frames;
}

Json group_json(const Group& group) {
  Json threads = Json::array();
  for (const ThreadSnapshot& thread : group.first->threads) {
    const auto own = [&](std::size_t index) { return thread.variables_at(index); };
    threads.push_back({{"tid", thread.thread.tid},
                       {"name", profile::valid_utf8(thread.thread.name)},
                       {"state", state_name(thread.sample.state)},
                       {"holds_gil", thread.sample.holds_gil},
                       {"frames", frames_json(thread.frames, own)}});
  }
  return {{"ranks", group.ranks},
          {"pids", group.pids},
          {"hosts", json_texts({group.hosts.begin(), group.hosts.end()})},
          {"summary", profile::valid_utf8(group.headline())},
          {"frames", threads[0]["frames"]},
          {"threads", threads}};
}

Json suspended_json(const SuspendedStack& stack) {
  const auto own = [&](std::size_t index) { return stack.variables_at(index); };
  return {{"kind", stack.is_greenlet ? "greenlet" : "task"},
          {"count", stack.names.size()},
          {"names", json_texts(stack.names)},
          {"frames", frames_json(stack.frames, own)}};
}

Json signal_json(const DumpSignal& signal) {
  return {{"number", signal.number},
          {"name", signal.name},
          {"tid", signal.tid},
          {"address", or_null(signal.address)}};
}

Json what_if_json(const Prediction& prediction) {
  const auto part = [&](double Prediction::Range::*seconds) {
    return prediction.range ? Json(rounded(*prediction.range.*seconds)) : Json();
  };
  return {{"wall_s", rounded(prediction.wall)},
          {"predicted_s", part(&Prediction::Range::likely)},
          {"low_s", part(&Prediction::Range::low)},
          {"high_s", part(&Prediction::Range::high)},
          {"note", json_text(prediction.note)}};
}

void add_hotspots(const Report& report, Json& result) {
  const auto time = [&](double seconds) {
    return report.tree.lacks_times ? Json() : Json(rounded(seconds));
  };
  // The path is measured in cells, whose sum can be a little more than that of the same samples.
  const auto critical = [&](double seconds, double whole) {
    return report.jobs.empty() ? Json() : Json(rounded(std::min(seconds, whole)));
  };
  for (const Function* function : function_rows(report.graph)) {
    if (result["functions"].size() == kMaxRows) break;
    const FunctionKey& key = function->key;
    result["functions"].push_back(
        {{"function", profile::valid_utf8(key.name)},
         {"file", profile::valid_utf8(key.file)},
         {"line", key.line},
         {"self_s", time(function->cost.self)},
         {"total_s", time(function->cost.cumulative)},
         {"samples", function->cost.calls},
         {"waiting_s", time(function->cost.waiting)},
         {"unknown_s", time(function->cost.unknown)},
         {"critical_s", critical(function->cost.critical, function->cost.cumulative)}});
    if (report.tree.lacks_times)
      result["functions"].back()["self_samples"] = samples_in(function->cost.self);
  }
  for (const LineRow& row :
       report.tree.estimated ? std::vector<LineRow>() : line_rows(report.tree, report.own)) {
    if (result["lines"].size() == kMaxRows) break;
    const Weight& weight = row.weight;
    const auto part = [&](double seconds) {
      return report.jobs.empty() ? Json() : Json(rounded(seconds));
    };
    result["lines"].push_back(with_site({{"seconds", time(weight.seconds)},
                                         {"samples", weight.samples},
                                         {"python_s", part(weight.python)},
                                         {"native_s", part(weight.native)},
                                         {"system_s", part(weight.system)},
                                         {"waiting_s", time(weight.waiting)},
                                         {"unknown_s", time(weight.unknown)},
                                         {"critical_s", critical(weight.critical, weight.seconds)},
                                         {"callee", json_text(row.site.callee)}},
                                        row.site));
  }
}

}  // namespace

std::string report_json(const Report& report) {
  Json result;
  for (const char* key :
       {"findings", "jobs", "processes", "mpi", "gpus", "gpu_calls", "steps", "tasks", "functions",
        "lines", "groups", "waits", "mpi_calls", "message_sizes", "allocations", "memory"})
    result[key] = Json::array();
  result["what_if"] = report.what_if ? what_if_json(*report.what_if) : Json();
  for (const Finding& finding : report.findings) {
    Json& entry = result["findings"].emplace_back(
        with_site({{"kind", finding.kind},
                   {"pattern", json_text(finding.pattern)},
                   {"message", with_code(finding.message, finding.source)},
                   {"remedy", with_code(finding.remedy, finding.rewrite)},
                   {"seconds", rounded(finding.seconds)},
                   {"ranks", finding.ranks},
                   {"inferred", finding.is_inferred},
                   {"saving_s", rounded(finding.saving)},
                   {"callee", json_text(finding.site.callee)},
                   {"jobs", Json::array()}},
                  finding.site));
    for (const std::size_t job : finding.jobs)
      entry["jobs"].push_back(profile::valid_utf8(report.jobs[job].name));
  }
  const std::size_t rank_count = all_of(report.jobs).size();
  for (const Job& job : report.jobs) {
    result["jobs"].push_back(job_json(job));
    for (const GpuSummary& gpu : job.gpus()) result["gpus"].push_back(gpu_json(job, gpu));
    for (const RankSummary& rank : job.ranks) {
      for (const ProcessSummary& process : rank.processes)
        result["processes"].push_back(process_json(job, rank, process));
      add_memory(job, rank, rank_count, result);
    }
    for (const Group& group : group_alike(job.last_places()))
      result["groups"].emplace_back(group_json(group))["job"] = job_id(job);
    for (const LoopSteps& loop : loop_rows(job))
      result["steps"].emplace_back(loop_json(loop))["job"] = job_id(job);
    add_waits(job.waits(), {{"job", job_id(job)}}, result);
    add_mpi_counts(job, job_id(job), result);
  }
  for (const CallRow& row : call_rows(report.jobs, Activity::Mpi))
    result["mpi"].push_back(with_mpi_cost(call_json(report, row), row));
  for (const CallRow& row : call_rows(report.jobs, Activity::Gpu))
    result["gpu_calls"].push_back(call_json(report, row));
  for (const TaskRow& task : task_rows(report.jobs)) result["tasks"].push_back(task_json(task));
  add_hotspots(report, result);
  std::string messages;
  for (const Job& job : report.jobs) append_messages(job, job_id(job), messages);
  // The list takes the place of the newline and the brace that end the object.
  std::string text = result.dump(1);
  text.resize(text.size() - 2);
  text += ",\n \"messages\": [";
  if (!messages.empty()) text.append(messages, 1).append("\n ");
  return text += "]\n}\n";
}

std::string dump_json(const Dump& dump) {
  Json result{{"groups", Json::array()},
              {"waits", Json::array()},
              {"signal", dump.signal ? signal_json(*dump.signal) : Json()},
              {"warnings", json_texts(dump.warnings)},
              {"silent_hosts", json_texts({dump.silent_hosts.begin(), dump.silent_hosts.end()})},
              {"missing", Json::array()}};
  for (const DumpPart& part : parts_of(dump)) {
    for (const Group& group : part.groups) {
      Json& entry = result["groups"].emplace_back(group_json(group));
      entry["job"] = json_text(part.job);
      entry["suspended"] = Json::array();
      for (const SuspendedStack& stack : dump.suspended_in(group))
        entry["suspended"].push_back(suspended_json(stack));
    }
    add_waits(part.waits, {{"job", json_text(part.job)}}, result);
    if (!part.missing.empty())
      result["missing"].push_back({{"job", json_text(part.job)}, {"ranks", part.missing}});
  }
  return result.dump(1) + '\n';
}

}  // namespace pysample::reporting
