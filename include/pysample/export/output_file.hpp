#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

namespace pysample::exporting {

// Takes an output piece by piece.
using Sink = std::function<void(std::string_view)>;

// Whether `path` is "-", a descriptor, a pipe or a device, which is written to and never replaced.
bool is_stream(const std::filesystem::path& path);

// The cause of the errno `error`, and a remedy.
std::string explain_write_error(const std::filesystem::path& path, int error);

// A file that appears whole or not at all. Failures throw a std::runtime_error for the user.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] Sink sink();
  // Until this succeeds, an earlier file of the same name is untouched.
  void commit();

 private:
  struct Close {
    void operator()(std::FILE* file) const;
  };

  [[noreturn]] void fail(int error) const;

  std::filesystem::path path_;
  std::filesystem::path target_;     // With symbolic links followed.
  std::filesystem::path temporary_;  // Empty for a stream, and once committed.
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace pysample::exporting
