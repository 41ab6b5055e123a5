#pragma once

#include <unordered_map>

#include "binaries.hpp"
#include "pysample/capture/batch.hpp"
#include "pysample/native/perf_map.hpp"
#include "pysample/profile/recording_writer.hpp"
#include "pysample/recorder/merge.hpp"

namespace pysample::recorder {

using capture::Batch, capture::kStackSlots, capture::RawStack;

// Turns one process's captured addresses into its recording's stacks. Each address is named once.
class Symbolizer {
 public:
  Symbolizer(const Target& target, Binaries& binaries, profile::RecordingWriter& writer);

  profile::StackId intern(const Batch& batch, const RawStack& stack);
  profile::FrameId python_frame(const cpython::PythonFunction* function, std::uint32_t line);
  // Call this when functions or modules are freed, since new ones may reuse their addresses.
  void forget_addresses();

 private:
  struct Named {
    Role role = Role::Hidden;
    profile::FrameId frame = 0;
    std::size_t name_hash = 0;
    // Cython functions that are inlined into the frame, innermost first.
    std::vector<profile::FrameId> inlined;
    bool is_in_mpi_layer = false;
    bool is_in_greenlet_library = false;
    bool is_generated = false;                   // And has no name of its own.
    std::optional<profile::FrameId> mpi_callee;  // The MPI call that this instruction makes.
  };
  using Key = std::pair<const void*, std::uint64_t>;
  struct KeyHash {
    std::size_t operator()(const Key& key) const {
      return reinterpret_cast<std::uintptr_t>(key.first) * 31 + key.second;
    }
  };

  // `published` is the frame of the call that the MPI layer says the thread is in, if any.
  void list_native(std::span<const native::NativeFrame> frames,
                   std::optional<profile::FrameId> published);
  std::optional<profile::FrameId> published_frame(const Batch& batch, const RawStack& stack);
  void list_python(std::span<const cpython::PythonFrame> frames);
  const Named& named(const native::Location& location);
  std::optional<profile::Frame> describe(const native::Location& location);
  std::vector<profile::Frame> describe_cython(const native::Location& location);
  NativeItem generated_item(std::span<const native::NativeFrame> frames);
  std::optional<profile::FrameId> mpi_call_at(const native::Module* module, os::Address function);
  const Binary& binary_of(const native::Module& module);
  void add_called(const profile::CalledName& called);
  void add_notes(const RawStack& stack);
  profile::FrameId gap();
  profile::FrameId note(const char* text);
  [[nodiscard]] profile::FrameKind kind_of(profile::FrameId frame) const;

  const Target& target_;
  Binaries& binaries_;
  profile::RecordingWriter& writer_;
  profile::StackTable& table_;
  native::PerfMap perf_map_;
  std::unordered_map<const native::Module*, std::shared_ptr<Binary>> binary_by_module_;
  std::unordered_map<Key, Named, KeyHash> native_names_;
  std::unordered_map<Key, profile::FrameId, KeyHash> python_names_;
  std::vector<NativeItem> native_;
  std::vector<PythonItem> python_;
  std::vector<profile::FrameId> merged_;
  std::optional<profile::FrameId> gap_;
  std::array<profile::StackId, kStackSlots + 1> recent_{};
};

}  // namespace pysample::recorder
