// Recordings that are written from a script of what each rank does, and are held in memory.
#pragma once

#include <functional>
#include <sstream>

#include "pysample/analysis/report_builder.hpp"
#include "pysample/profile/recording_writer.hpp"

namespace made_up {

using namespace pysample::analysis;
using namespace pysample::profile;

inline constexpr Micros kInterval{10'000};

// What one thread does at one tick.
struct Doing {
  std::vector<Frame> frames;  // Outermost first.
  ThreadState state = ThreadState::Running;
  bool holds_gil = false;
  bool waits_for_ever = false;
  MpiCall mpi;
  Operation operation;  // It takes the place of `mpi`, if it has a line.
  CalledName callee;

  [[nodiscard]] Doing in(const Frame& frame) const {
    Doing deeper = *this;
    deeper.frames.push_back(frame);
    return deeper;
  }
  [[nodiscard]] Doing while_in(ThreadState other) const { return {frames, other}; }
};

inline Frame user_frame(const std::string& function, std::uint32_t line) {
  return {FrameKind::Python, function, "/app/x.py", "", line, 1};
}
inline Doing computing(const std::string& function, std::uint32_t line) {
  return {{user_frame("<module>", 1), user_frame(function, line)}, ThreadState::Running, true};
}
inline Doing in_mpi(const std::string& call, std::uint32_t line = 50) {
  return computing("exchange", line)
      .in({FrameKind::Mpi, call, "", "libmpi.so"})
      .while_in(ThreadState::Running);
}

// As the MPI layer shows a call.
inline Doing calling(const MpiCall& call, std::uint32_t line = 50) {
  Doing doing = in_mpi(call.function, line);
  doing.mpi = call;
  return doing;
}

struct Rank {
  std::function<std::vector<Doing>(int tick)> threads;  // The main thread is the first.
  int ticks = 400;
  std::function<void(int tick, Usage&)> use = [](int, Usage&) {};
  Limits limits;
  std::optional<GpuReading> gpu;  // Each reading of its GPU is like this.
  bool ends_well = true;
  bool nonblocking = false;
  std::string job = "7";
  // With these, the rank has the MPI layer, and `calls` gives how many calls it has begun.
  std::optional<MpiCounts> counts;
  std::function<int(int tick)> calls = [](int) { return 0; };
  // With this, the rank has the memory layer. It gives the figures of the lines of `solve`.
  std::function<std::map<std::uint32_t, Allocated>(int tick)> allocations;
};

// One thread that repeats a step: so many ticks of each of these, in turn.
inline Rank repeating(const std::vector<std::pair<int, Doing>>& step) {
  std::vector<Doing> ticks;
  for (const auto& [count, doing] : step) ticks.insert(ticks.end(), count, doing);
  return {[ticks](int tick) { return std::vector{ticks[tick % ticks.size()]}; }};
}

class Recordings final : public Profiles {
 public:
  // The ranks of each job are numbered in their order here.
  explicit Recordings(const std::vector<Rank>& ranks, View chosen = {}) : view_(std::move(chosen)) {
    std::map<std::string, std::uint32_t> sizes;
    for (const Rank& rank : ranks) {
      const Header header{.host = "node",
                          .interval = kInterval,
                          .nonblocking = rank.nonblocking,
                          .placement = Placement{"test", rank.job, sizes[rank.job]++},
                          .samples_allocations = rank.allocations != nullptr};
      list_.push_back({.path = std::to_string(list_.size()), .header = header});
      files_.push_back(write(header, rank));
    }
    readings.resize(ranks.size());
  }

  [[nodiscard]] const std::vector<ProfileInfo>& list() const override { return list_; }
  [[nodiscard]] const View& view() const override { return view_; }
  void add_own_package(const std::string& package) override { view_.own.push_back(package); }
  [[nodiscard]] Micros origin() const override { return {}; }
  void read_recording(std::size_t index,
                      const std::function<void(RecordingReader&)>& read) override {
    ++readings[index];
    std::istringstream input(files_[index]);
    RecordingReader reader(input);
    read(reader);
  }
  CallTree read_stacks(std::size_t /*index*/) override { return {}; }
  CallGraph read_graph(std::size_t /*index*/) override { return {}; }

  std::vector<int> readings;  // How often each recording has been read.

 private:
  static void write_allocations(const std::map<std::uint32_t, Allocated>& lines,
                                std::map<std::uint32_t, Allocated>& written,
                                RecordingWriter& writer) {
    AllocationReading reading;
    for (const auto& [line, now] : lines) {
      const std::array frames{writer.table().intern(user_frame("solve", line))};
      reading.changes.emplace_back(writer.intern_stack(frames),
                                   now - std::exchange(written[line], now));
    }
    writer.add_allocations(reading);
  }

  static std::string write(const Header& header, const Rank& rank) {
    constexpr std::uint32_t kPid = 100;
    constexpr int kTicksBetweenReadings = 10;
    std::string bytes;
    RecordingWriter writer(header, [&](std::string_view chunk) { bytes += chunk; });
    writer.set_limits(writer.add_process({kPid}), rank.limits);
    for (std::size_t thread = 0; thread < rank.threads(0).size(); ++thread)
      writer.add_thread({0, kPid + thread});
    Usage usage;
    std::map<std::uint32_t, Allocated> written;
    for (int tick = 0; tick < rank.ticks; ++tick) {
      ThreadId thread = 0;
      for (const Doing& doing : rank.threads(tick)) {
        StackId stack = kEmptyStack;
        for (const Frame& frame : doing.frames)
          stack = writer.table().push(stack, writer.table().intern(frame));
        const Attributes attributes = doing.operation.line != 0
                                          ? to_attributes(doing.operation, doing.callee)
                                          : to_attributes(doing.mpi);
        writer.set_sample({thread++, stack, doing.state, doing.holds_gil, doing.waits_for_ever,
                           writer.intern(attributes), rank.calls(tick) % 2 == 1});
        if (doing.state == ThreadState::Running) usage[Counter::UserTime] += kInterval.count();
        if (doing.state == ThreadState::WaitingForCpu)
          usage[Counter::RunQueueTime] += kInterval.count();
      }
      writer.tick((tick + 1) * kInterval);
      rank.use(tick, usage);
      if (rank.allocations) write_allocations(rank.allocations(tick), written, writer);
      if (tick % kTicksBetweenReadings != 0) continue;
      writer.set_usage(0, usage);
      if (rank.gpu) writer.add_gpu_reading(*rank.gpu);
    }
    usage[Counter::HasExited] = rank.ends_well ? 1 : 0;
    writer.set_usage(0, usage);
    if (rank.counts) writer.set_mpi_counts(0, *rank.counts);
    writer.finish({rank.ends_well});
    return bytes;
  }

  View view_;
  std::vector<ProfileInfo> list_;
  std::vector<std::string> files_;
};

inline Report report_of(const std::vector<Rank>& ranks, const View& view = {}) {
  Recordings recordings(ranks, view);
  return build_report(recordings);
}

inline Prediction what_if(const std::vector<Rank>& ranks, const std::string& name, double factor) {
  Recordings recordings(ranks);
  return build_report(recordings, {.changes = {{name, factor}}}).what_if.value_or(Prediction());
}
inline double predicted(const std::vector<Rank>& ranks, const std::string& name, double factor) {
  return what_if(ranks, name, factor).range.value_or(Prediction::Range{-1}).likely;
}

// The seconds for which the first job has waited because of this function.
inline double waits_for(const Report& report, const std::string& function) {
  const Ledger& ledger = report.jobs.at(0).ledger;
  double seconds = 0;
  for (const LedgerRow& row : ledger.rows)
    seconds += row.wait != kNoLine && ledger.site(row.cause).function == function ? row.seconds : 0;
  return seconds;
}

inline Frame library_frame(const std::string& function, const std::string& path) {
  return {FrameKind::Python, function, "/env/lib/python3.12/site-packages/" + path, "", 5, 1};
}
inline Frame standard_frame(const std::string& function, const std::string& path) {
  return {FrameKind::Python, function, "/env/lib/python3.12/" + path, "", 5, 1};
}
inline Frame native_frame(const std::string& name, const std::string& library) {
  return {FrameKind::Native, name, "", library};
}
inline Doing asleep(const Doing& doing) { return doing.while_in(ThreadState::Sleeping); }

inline std::string kinds_of(const Report& report) {
  std::string kinds;
  for (const Finding& finding : report.findings) kinds += (kinds.empty() ? "" : " ") + finding.kind;
  return kinds;
}

}  // namespace made_up
