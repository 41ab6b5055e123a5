// What a sample says that a thread, a process or a rank is doing, and where in the user's code.
#pragma once

#include <array>
#include <map>
#include <numeric>
#include <span>
#include <unordered_map>

#include "pysample/analysis/own_code.hpp"

namespace pysample::analysis {

enum class Activity : std::uint8_t {
  Python,
  Native,
  Mpi,      // Even while it spins: a rank that waits in MPI keeps its CPU busy.
            // The waits of torch.distributed count too.
  Io,       // This includes the formatting and parsing that file libraries do.
  Sleep,    // Also waiting for a lock or another process.
  CpuWait,  // Ready to run, outside MPI, and without a CPU.
  Gpu,      // Blocked in a CUDA synchronisation or copy, or in NCCL.
  Startup,  // Imports and MPI_Init.
  Unknown,  // Running compiled code whose frames could not be read. It may be work or a busy wait.
  Gil,      // Waiting for it. Only a thread does so; its rank does what the GIL's holder does.
};
inline constexpr std::size_t kRankActivityCount = static_cast<std::size_t>(Activity::Gil);
inline constexpr std::size_t kActivityCount = kRankActivityCount + 1;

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
                                                                          {"startup", "start-up"},
                                                                          {"unknown", "unknown"},
                                                                          {"gil", "GIL"}}};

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
  // The time in the program's own lines. It leaves out start-up, and the waits in MPI and for a
  // CPU, which depend on other ranks and on the host.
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

  // The library function that the line has called, if any. Sites that differ only in it are equal.
  std::string callee;

  [[nodiscard]] std::string place() const;             // x.py:12
  [[nodiscard]] std::string name() const;              // load_model (x.py:12)
  [[nodiscard]] std::string name_with_callee() const;  // load_model (x.py:12) > loadtxt [numpy]
  [[nodiscard]] auto key() const { return std::tie(function, file, line, call, caller); }
  auto operator<=>(const Site& other) const { return key() <=> other.key(); }
  bool operator==(const Site& other) const { return key() == other.key(); }
};
using SiteId = std::uint32_t;

// What a thread waits for while it sleeps.
enum class Wait : std::uint8_t {
  None,
  Workers,  // Threads or processes, until they have ended or finished their tasks.
  Child,    // A program that it has started.
  Item,     // The next item of a queue or a pipe.
  Batch,    // The next batch of a training library's loader.
  Room,     // Room in a queue that is full.
  Lock,
  Signal,  // An event, a condition, a semaphore or a barrier.
  Events,  // An event loop's timers and connections.
};

struct StackTraits {
  SiteId site = 0;
  // The part of the stack that holds its named tasks.
  profile::StackId tasks = profile::kEmptyStack;
  // A part of start-up, or a compiler: an index in the classifier's `phases`. 0 for none.
  std::uint16_t phase = 0;
  Wait wait = Wait::None;
  bool has_python : 1 = false;
  bool has_user_code : 1 = false;
  bool is_called_by_user : 1 = false;  // The innermost Python frame is the user's.
  bool in_native : 1 = false;
  bool in_mpi : 1 = false;  // Also between the looks of a polling loop, or in torch.distributed.
  bool in_gpu_wait : 1 = false;
  bool waits_for_device : 1 = false;  // For JAX, whose device may be a GPU or the CPU.
  bool in_startup : 1 = false;
  bool in_io_library : 1 = false;  // With `in_mpi`: in MPI-IO, or in a file library's MPI calls.
  bool in_io_call : 1 = false;
  bool in_file_upkeep : 1 = false;
  bool in_thread_pool : 1 = false;  // In OpenMP's or BLAS's own loops, rather than in their work.
  bool yields : 1 = false;
  bool talks_to_process : 1 = false;
  bool fills_memory : 1 = false;
  bool waits_for_gil : 1 = false;
  bool moves_data : 1 = false;  // Within MPI, it copies or reduces a message.
  bool in_timer : 1 = false;
  bool in_pool_worker : 1 = false;
  bool in_loop_callback : 1 = false;  // While it runs, an event loop can do nothing else.
  bool in_mpi4py : 1 = false;
  bool pickles : 1 = false;  // For mpi4py.
  bool in_distributed : 1 = false;
  bool in_torch_compile : 1 = false;  // Beneath a function that torch.compile has wrapped.
  // The call's name comes from mpi4py's method. A native frame could have named another C call.
  bool has_call_from_method : 1 = false;
  // The innermost native frames could not be read, and nothing else tells what they do.
  bool ends_in_gap : 1 = false;

  [[nodiscard]] bool spins() const { return !has_python && (in_thread_pool || yields); }
  // A sleep that the user's code asks for is its own doing, and no wait for anything else.
  [[nodiscard]] bool sleeps_on_purpose() const { return in_timer && is_called_by_user && !in_mpi; }
};

Activity activity_of(const profile::Sample& sample, const StackTraits& traits);

// Whether a thread may be busy waiting for all that is known. Unlike Activity::Unknown, this also
// holds while it has no CPU.
inline bool is_in_gap(Activity activity, const StackTraits& traits) {
  return activity == Activity::Unknown || (activity == Activity::CpuWait && traits.ends_in_gap);
}

// Works out the traits of each stack once, and keeps up with a table that is still growing.
class Classifier {
 public:
  // `attributes` are those of the samples, if there are any.
  explicit Classifier(const profile::Stacks& stacks, OwnPackages own = {},
                      const std::vector<profile::Attributes>* attributes = nullptr)
      : stacks_(stacks), own_(std::move(own)), attributes_(attributes) {}

  const StackTraits& traits(profile::StackId stack) {
    if (stack >= traits_.size()) catch_up();
    return traits_[stack];
  }
  // A sample's attributes, or mpi4py's frame above a gap, can show an MPI call that has no frame.
  StackTraits traits(const profile::Sample& sample) {
    const StackTraits& stack = traits(sample.stack);
    if (stack.waits_for_device && uses_gpu_) return as_gpu_wait(stack);
    const bool may_show_call =
        sample.attributes != profile::kNoAttributes || (stack.in_mpi4py && stack.ends_in_gap);
    return may_show_call && !stack.in_mpi ? with_call(stack, sample) : stack;
  }
  // From now on, a wait for JAX's device is a wait for the GPU.
  void note_gpu() { uses_gpu_ = true; }
  // Indexed by SiteId. Site 0 stands for all stacks that have no Python frame.
  [[nodiscard]] const std::vector<Site>& sites() const { return sites_; }
  // Such as "import numpy", "starting MPI" or "compiling with numba". The first is empty.
  [[nodiscard]] const std::vector<std::string>& phases() const { return phases_; }

 private:
  struct SiteState {
    bool is_users = false;
    bool seeks_callee = false;  // It has no callee yet, or only a decorator's wrapper.
  };
  // What a set of attributes, or a frame of mpi4py, says of MPI.
  struct Call {
    std::string function;  // For mpi4py's method, if that communicates.
    std::string poll;      // For the method that the loop around the sample looks with.
    bool only_polls = false;
    bool takes_objects = false;
  };

  void catch_up();
  [[nodiscard]] Wait wait_below(Wait above, profile::FrameId id) const;
  StackTraits extend(const profile::StackNode& node);
  StackTraits extend_by_python(StackTraits above, profile::FrameId id);
  const Call& call_of(const profile::Sample& sample, const StackTraits& traits);
  StackTraits with_call(StackTraits traits, const profile::Sample& sample);
  StackTraits as_gpu_wait(StackTraits traits);
  [[nodiscard]] bool is_users(const StackTraits& above, profile::FrameId id) const;
  SiteId site_below(const StackTraits& traits, profile::FrameId id);
  SiteId site_calling(SiteId above, const std::string& call);
  SiteId intern(Site site, SiteState state);
  std::uint16_t phase_named(const std::string& name);

  const profile::Stacks& stacks_;
  const OwnPackages own_;
  const std::vector<profile::Attributes>* attributes_;
  bool uses_gpu_ = false;
  std::vector<std::uint32_t> frame_roles_;
  std::vector<std::optional<Wait>> frame_waits_;  // Empty for a frame that says nothing of waits.
  std::vector<StackTraits> traits_{{}};
  std::vector<Site> sites_{{}};
  std::vector<SiteState> site_states_{{}};
  std::map<std::pair<Site, std::string>, SiteId> site_ids_;  // By site and callee.
  std::unordered_map<std::uint64_t, SiteId> steps_;          // By site and frame.
  std::map<std::pair<SiteId, std::string>, SiteId> calling_sites_;
  std::vector<Call> calls_;  // By the id of the attributes.
  std::unordered_map<profile::FrameId, Call> calls_of_frames_;
  std::vector<std::string> phases_{""};
};

}  // namespace pysample::analysis
