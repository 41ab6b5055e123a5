// One input file, of any kind that pysample reads.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/import/stack_file.hpp"

namespace pysample::importing {

struct ProfileFile {
  enum class Kind : std::uint8_t {
    Recording,
    Pstats,
    Summary,  // A pstats file that pysample made from other profiles.
    Collapsed,
    Speedscope,
  };

  std::filesystem::path path;
  Kind kind = Kind::Pstats;
  profile::Header header;  // Only a recording has a header.
  std::uintmax_t recording_bytes = 0;

  [[nodiscard]] bool is_recording() const { return kind == Kind::Recording; }
  [[nodiscard]] bool has_only_stacks() const {
    return kind == Kind::Collapsed || kind == Kind::Speedscope;
  }
};

// All of these throw profile::RecordingError, with a clause that follows the file's name.

// Returns nothing if the file is not a profile of any kind that pysample reads.
std::optional<ProfileFile> identify(const std::filesystem::path& path);
// The stream stands at the recording's start.
std::ifstream open_recording(const std::filesystem::path& path);
analysis::CallGraph read_pstats(const std::filesystem::path& path);
StackFile read_stack_file(const ProfileFile& file, const StackOptions& options);

}  // namespace pysample::importing
