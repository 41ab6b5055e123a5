#include "pysample/import/profile_file.hpp"

#include <cerrno>
#include <system_error>

#include "pysample/import/collapsed.hpp"
#include "pysample/import/pstats.hpp"
#include "pysample/import/speedscope.hpp"
#include "pysample/profile/recording_reader.hpp"

namespace pysample::importing {
namespace {

namespace fs = std::filesystem;
using profile::RecordingError;

std::ifstream open(const fs::path& path) {
  std::error_code unknown;
  if (fs::is_other(path, unknown)) {
    throw RecordingError("it is a pipe or a device; save the profile to a file first");
  }
  std::ifstream input(path, std::ios::binary);
  if (!input) throw RecordingError(std::generic_category().message(errno));
  return input;
}

std::streamoff size_of(std::istream& input) {
  input.clear();
  return input.seekg(0, std::ios::end).tellg();
}

std::string read_at(std::istream& input, std::streamoff offset, std::streamoff size) {
  std::string bytes(static_cast<std::size_t>(size), '\0');
  input.seekg(offset).read(bytes.data(), size);
  bytes.resize(static_cast<std::size_t>(input.gcount()));
  input.clear();
  return bytes;
}

std::string read_whole(const fs::path& path, const std::string& kind) {
  std::ifstream input = open(path);
  const std::streamoff size = size_of(input);
  if (static_cast<std::uintmax_t>(size) > kMaxPstatsBytes)
    throw RecordingError("it is over the limit of 256 MiB for a " + kind + " file");
  return read_at(input, 0, size);
}

bool is_speedscope(std::istream& input, std::streamoff size) {
  const std::streamoff part = std::min<std::streamoff>(size, 4096);
  return looks_like_speedscope(read_at(input, 0, part), read_at(input, size - part, part));
}

}  // namespace

std::optional<ProfileFile> identify(const fs::path& path) {
  std::ifstream input = open(path);
  const std::streamoff size = size_of(input);
  if (size <= 0) throw RecordingError("it is empty; was its program killed before it wrote?");
  // Checking the first bytes avoids searching a folder's large data files for a recording.
  const std::string start = read_at(input, 0, std::ssize(kSummaryMark));
  const bool has_dict = starts_like_pstats(start);
  if (start.starts_with("MOJ") && start.size() > 3 && start[3] > 0 && start[3] < '\t')
    throw RecordingError("it is in Austin's binary format; turn it into text with mojo2austin");
  if (!has_dict && start.find('\0') == std::string::npos) {
    if (is_speedscope(input, size)) return ProfileFile{path, ProfileFile::Kind::Speedscope};
    if (!looks_collapsed(input.seekg(0))) return std::nullopt;
    return ProfileFile{path, ProfileFile::Kind::Collapsed};
  }
  if (!has_dict && start.find("pysample") == std::string::npos) return std::nullopt;

  if (const auto offset = profile::find_recording(input.seekg(0))) {
    const profile::RecordingReader reader(input.seekg(*offset));
    return ProfileFile{path, ProfileFile::Kind::Recording, reader.header(),
                       static_cast<std::uintmax_t>(size - *offset)};
  }
  if (!has_dict) return std::nullopt;
  const std::streamoff mark = std::min<std::streamoff>(size, std::ssize(kSummaryMark));
  const bool is_summary = read_at(input, size - mark, mark) == kSummaryMark;
  return ProfileFile{path, is_summary ? ProfileFile::Kind::Summary : ProfileFile::Kind::Pstats};
}

std::ifstream open_recording(const fs::path& path) {
  // The offset is searched for each time, because the dict before the recording is replaced when
  // the job ends.
  std::ifstream input = open(path);
  const auto offset = profile::find_recording(input);
  if (!offset) throw RecordingError("it holds no recording");
  input.seekg(*offset);
  return input;
}

analysis::CallGraph read_pstats(const fs::path& path) {
  return decode_pstats(read_whole(path, "pstats"));
}

StackFile read_stack_file(const ProfileFile& file, const StackOptions& options) {
  if (file.kind == ProfileFile::Kind::Speedscope)
    return decode_speedscope(read_whole(file.path, "speedscope"), options);
  std::ifstream input = open(file.path);
  return read_collapsed(input, options);
}

}  // namespace pysample::importing
