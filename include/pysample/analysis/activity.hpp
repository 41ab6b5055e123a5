// What a sample says that a thread, a process or a rank is doing, and where in the user's code.
#pragma once

#include <array>
#include <map>
#include <numeric>
#include <span>

#include "pysample/profile/stack_table.hpp"

namespace pysample::analysis {

enum class Activity : std::uint8_t {
  Python,
  Native,
  Mpi,      // Even while it spins: a rank that waits in MPI keeps its CPU busy.
  Io,       // This includes the formatting and parsing that file libraries do.
  Sleep,    // Also waiting for a lock, the GIL or another process.
  CpuWait,  // Ready to run, outside MPI, and without a CPU.
  Gpu,      // Blocked in a CUDA synchronisation or copy, or in NCCL.
  Startup,  // Imports and MPI_Init.
};
inline constexpr std::size_t kActivityCount = static_cast<std::size_t>(Activity::Startup) + 1;

struct ActivityName {
  const char* key;
  const char* label;
};
inline constexpr std::array<ActivityName, kActivityCount> kActivityNames{{{"python", "Python"},
                                                                          {"native", "native"},
                                                                          {"mpi", "MPI"},
                                                                          {"io", "I/O"},
                                                                          {"sleep", "sleep"},
                                                                          {"cpu_wait", "no CPU"},
                                                                          {"gpu", "GPU"},
                                                                          {"startup", "start-up"}}};

// Seconds by activity.
struct Split {
  std::array<double, kActivityCount> seconds{};

  double& operator[](Activity activity) { return seconds[static_cast<std::size_t>(activity)]; }
  double operator[](Activity activity) const { return seconds[static_cast<std::size_t>(activity)]; }
  Split& operator+=(const Split& other);
  [[nodiscard]] double total() const {
    return std::accumulate(seconds.begin(), seconds.end(), 0.0);
  }
  [[nodiscard]] double after_startup() const { return total() - (*this)[Activity::Startup]; }
  // The time of the program's own work. It leaves out start-up, and the waits in MPI and for a CPU,
  // which depend on other ranks and on the host.
  [[nodiscard]] double own() const {
    return after_startup() - (*this)[Activity::Mpi] - (*this)[Activity::CpuWait];
  }
};

// The innermost line of the user's own code, or of any Python code if the stack has none.
struct Site {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
  std::string call;    // The MPI, CUDA or NCCL call beneath the line, if any.
  std::string caller;  // The user's function that called `function`, if any.

  [[nodiscard]] std::string place() const;  // x.py:12
  [[nodiscard]] std::string name() const;   // load_model (x.py:12)
  auto operator<=>(const Site&) const = default;
};
using SiteId = std::uint32_t;

bool is_user_code(const profile::Frame& frame);

struct StackTraits {
  SiteId site = 0;
  // The part of the stack that holds its named tasks.
  profile::StackId tasks = profile::kEmptyStack;
  bool has_python : 1 = false;
  bool in_native : 1 = false;
  bool in_mpi : 1 = false;
  bool in_gpu_wait : 1 = false;
  bool in_startup : 1 = false;
  bool in_io_library : 1 = false;
  bool in_io_call : 1 = false;
  bool in_thread_pool : 1 = false;  // In OpenMP's or BLAS's own loops, rather than in their work.
  bool yields : 1 = false;
  bool talks_to_process : 1 = false;
  bool fills_memory : 1 = false;
  bool waits_for_gil : 1 = false;
  bool moves_data : 1 = false;  // Within MPI, it copies or reduces a message.

  [[nodiscard]] bool spins() const { return !has_python && (in_thread_pool || yields); }
};

// Works out the traits of each stack once, and keeps up with a table that is still growing.
class Classifier {
 public:
  explicit Classifier(const profile::Stacks& stacks) : stacks_(stacks) {}

  const StackTraits& traits(profile::StackId stack) {
    if (stack >= traits_.size()) catch_up();
    return traits_[stack];
  }
  Activity activity(const profile::Sample& sample);
  // Indexed by SiteId. Site 0 stands for all stacks that have no Python frame.
  [[nodiscard]] const std::vector<Site>& sites() const { return sites_; }

 private:
  void catch_up();
  StackTraits extend(StackTraits above, profile::FrameId id);
  SiteId site_below(SiteId above, profile::FrameId id);

  const profile::Stacks& stacks_;
  std::vector<std::uint16_t> frame_roles_;
  std::vector<StackTraits> traits_{{}};
  std::vector<Site> sites_{{}};
  std::vector<bool> is_users_{false};
  std::map<Site, SiteId> site_ids_;
  std::map<std::pair<SiteId, profile::FrameId>, SiteId> steps_;
};

}  // namespace pysample::analysis
