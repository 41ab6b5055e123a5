// What a sample shows of why its line is slow. Advice rests on these signs, and never on the text
// of the source.
#pragma once

#include "pysample/analysis/activity.hpp"
#include "pysample/profile/operation.hpp"

namespace pysample::analysis {

enum class Sign : std::uint8_t {
  None,
  // These two are no fault by themselves.
  Interpreting,  // Python's own work in a loop, which goes away with the loop.
  LargeArrays,
  // Work that is done in pieces which are too small.
  Iterrows,
  RowApply,
  RowIndex,
  Elements,
  TensorElements,
  Vectorize,
  SmallArrays,
  // The others.
  BuiltinOverArray,
  GrowingArray,
  GrowingTable,
  GrowingText,
  GrowingList,
  ListSearch,
  SmallTasks,
  JitCompiling,
  RegexCompiling,
  SourceCompiling,
  Compression,
  Decompression,
  Collection,
  AskedCollection,
  PageFaults,  // No sample shows this. It comes from the kernel's counters.
};
inline constexpr std::size_t kSignCount = static_cast<std::size_t>(Sign::PageFaults) + 1;

inline bool is_piecewise(Sign sign) { return sign >= Sign::Iterrows && sign <= Sign::SmallArrays; }
inline bool is_collection(Sign sign) {
  return sign == Sign::Collection || sign == Sign::AskedCollection;
}

// Gives the sign of each sample of one recording, and keeps up with tables that are still growing.
class SignReader {
 public:
  SignReader(const profile::RecordingReader& reader, Classifier& classifier)
      : reader_(reader), classifier_(classifier) {}

  Sign sign_of(const profile::Sample& sample);
  // The sample's operation, if that is of the line at which the sample counts. Otherwise null.
  const profile::Operation* operation_of(const profile::Sample& sample);
  // The line whose call runs the stack's function for each row or element, or 0.
  SiteId driver_of(profile::StackId stack) { return beneath(stack).driver; }

 private:
  // What a frame is, as far as that matters here.
  enum class Part : std::uint8_t {
    Other,
    Numpy,
    TorchWrapper,
    Pandas,
    PandasApply,
    Dask,
    DaskGraph,  // Code that runs a task's function.
    Standard,
    Kernel,  // BLAS and LAPACK.
    CLibrary,
  };
  struct FrameFacts {
    Part part = Part::Other;
    Sign sign = Sign::None;
    bool runs_task = false;  // For dask.
  };
  // What lies beneath the innermost line of the user's.
  struct Beneath {
    SiteId driver = 0;
    Sign sign = Sign::None;
    Part python = Part::Other;  // Of the innermost Python frame.
    Part native = Part::Other;  // Of the innermost frame, if that is native.
    bool has_python : 1 = false;
    bool in_apply : 1 = false;
    bool asks_for_codec = false;
    bool in_dask : 1 = false;
    bool in_task : 1 = false;
  };
  using Described = std::pair<profile::Operation, profile::CalledName>;

  static FrameFacts python_facts(const profile::Frame& frame);
  static FrameFacts native_facts(const profile::Frame& frame);
  const Beneath& beneath(profile::StackId stack);
  Beneath extend(profile::StackId stack);
  static Sign sign_of_frames(const Beneath& stack, const StackTraits& traits, bool holds_gil);
  static Sign sign_of_growth(const Described& described, const Beneath& stack, const Site& site);
  static Sign sign_of_builtin(const Described& described);
  static Sign sign_of_arrays(const Described& described, const Beneath& stack, bool holds_gil);

  const profile::RecordingReader& reader_;
  Classifier& classifier_;
  std::vector<FrameFacts> frames_;
  std::vector<Beneath> stacks_{{}};
  std::vector<Described> operations_;  // By the id of the attributes.
};

// What is known of one line of the user's, beyond the time of each sign on the critical path.
struct LineSigns {
  struct Seen {
    double seconds = 0;
    std::uint32_t calls = 0;  // The samples have told at least this many calls apart.
    std::uint32_t loops = 0;
    std::map<std::uint32_t, std::uint32_t> samples_by_call;  // Only those that were running.
    std::map<std::uint64_t, double> sizes;                   // Seconds by the operands' size.

    Seen& operator+=(const Seen& other);
  };
  using Place = std::pair<std::string, std::uint32_t>;  // A file and a line.

  std::map<Sign, Seen> signs;
  std::uint32_t loop_line = 0;  // Where the innermost loop around it begins, if there is one.
  std::optional<Place> driver;  // See `SignReader::driver_of`.
  double running = 0;           // All its seconds on a CPU.

  LineSigns& operator+=(const LineSigns& other);
};
using SignsByLine = std::map<LineSigns::Place, LineSigns>;

}  // namespace pysample::analysis
