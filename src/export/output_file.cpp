#include "pysample/export/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <stdexcept>
#include <system_error>

#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

namespace fs = std::filesystem;

bool is_stdout(const fs::path& path) { return path == "-" || path == "/dev/stdout"; }

std::string_view remedy_for(int error) {
  if (error == ENOENT) return "create its folder, or choose another path with -o";
  if (error == ENOSPC || error == EDQUOT) return "free some space, or choose another path with -o";
  return "choose another path with -o";
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code unknown;
  return is_stdout(path) || path == "/dev/stderr" || path.parent_path() == "/dev/fd" ||
         path.parent_path() == "/proc/self/fd" || fs::is_other(path, unknown);
}

std::string explain_write_error(const fs::path& path, int error) {
  return fmt::format("cannot write {}: {}; {}", profile::printable(path.native()),
                     std::generic_category().message(error), remedy_for(error));
}

void OutputFile::Close::operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  if (is_stream(path_)) {
    file_.reset(is_stdout(path_) ? ::fdopen(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w")
                                 : std::fopen(path_.c_str(), "ae"));
    if (!file_) fail(errno);
    return;
  }
  std::error_code error;
  target_ = fs::weakly_canonical(path_, error);
  if (error) fail(error.value());
  struct stat earlier {};
  const bool replaces = ::stat(target_.c_str(), &earlier) == 0;
  // A rename would replace even a file that its owner has made read-only, so that is checked first.
  if (replaces && ::access(target_.c_str(), W_OK) != 0) fail(errno);

  // Hidden, so that neither *.prof nor reading the folder picks up a half-written file.
  const fs::path temporary = target_.parent_path() /
                             fmt::format(".pysample-{}-{:08x}", ::getpid(), std::random_device()());
  file_.reset(std::fopen(temporary.c_str(), "wxe"));
  if (!file_) fail(errno);
  temporary_ = temporary;
  if (replaces) ::fchmod(::fileno(file_.get()), earlier.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

Sink OutputFile::sink() {
  return [this](std::string_view bytes) {
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail(errno);
  };
}

void OutputFile::commit() {
  if (std::fclose(file_.release()) != 0) fail(errno);
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

void OutputFile::fail(int error) const {
  throw std::runtime_error(explain_write_error(path_, error));
}

}  // namespace pysample::exporting
