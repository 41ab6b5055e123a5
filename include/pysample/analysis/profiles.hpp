// The profiles that one command reads. The `import` part finds them on disk; tests make them up.
#pragma once

#include <filesystem>
#include <functional>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

struct ProfileInfo {
  enum class Content : std::uint8_t {
    Recording,
    Stacks,  // With their counts, but without their order, threads or states.
    Graph,   // Only who called whom, as in a cProfile file.
  };

  Content content = Content::Recording;
  std::filesystem::path path;
  std::string label;       // Such as "rank 3".
  profile::Header header;  // Only a recording has a header.

  [[nodiscard]] bool is_recording() const { return content == Content::Recording; }
};

// A profile that turns out to be unreadable reads as empty. The subclass tells the user about it.
class Profiles {
 public:
  virtual ~Profiles() = default;

  // The profiles that the view keeps: first the recordings, by job and rank, and then the others.
  [[nodiscard]] virtual const std::vector<ProfileInfo>& list() const = 0;
  [[nodiscard]] virtual const View& view() const = 0;
  virtual void add_own_package(const std::string& package) = 0;  // To the view.
  // The earliest start of a recording, also of one that the view leaves out.
  [[nodiscard]] virtual profile::Micros origin() const = 0;

  // Several threads may call this at once.
  virtual void read_recording(std::size_t index,
                              const std::function<void(profile::RecordingReader&)>& read) = 0;
  // These two read profiles that are not recordings. The stacks of a graph are estimated.
  virtual CallTree read_stacks(std::size_t index) = 0;
  virtual CallGraph read_graph(std::size_t index) = 0;
};

// Scans the recordings one after the other. `prepare` adds the accumulators to each scan.
void scan_in_order(Profiles& profiles, const std::function<void(Scan&)>& prepare);

// Scans the recordings on `worker_count` threads. Each worker always gets the same recordings, so
// that its sums of floating-point numbers are the same from run to run. A worker has only one file
// open at a time.
void scan_in_parallel(
    Profiles& profiles,
    const std::function<void(Scan&, std::size_t index, std::size_t worker)>& prepare,
    const std::function<bool(std::size_t index)>& is_wanted = {});
std::size_t worker_count(const Profiles& profiles);

// Calls `visit` with the stacks and the label of each profile that is not a recording.
void for_each_other(Profiles& profiles,
                    const std::function<void(const CallTree&, const std::string&)>& visit);

// All profiles merged, through the view.
CallTree read_call_tree(Profiles& profiles);
// The numbers of a graph are added as they are, and not by way of estimated stacks.
CallGraph read_call_graph(Profiles& profiles);

// Adds what the profiles that are not recordings have measured: their stacks to `tree`, and their
// graphs to `graph`.
void add_measured_others(Profiles& profiles, CallTree& tree, CallGraph& graph);
// Adds the stacks that are estimated from the profiles that hold only a graph.
void add_estimated_others(Profiles& profiles, CallTree& tree);

}  // namespace pysample::analysis
