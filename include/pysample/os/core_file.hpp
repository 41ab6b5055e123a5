// What a core file itself holds: memory, threads, and the names of the files that were mapped.
#pragma once

#include <ctime>
#include <stdexcept>

#include "pysample/os/file_descriptor.hpp"
#include "pysample/os/memory_map.hpp"
#include "pysample/os/registers.hpp"

namespace pysample::os {

// The file cannot be used as a core at all. what() gives the cause and the remedy.
class CoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CoreSegment {
  Range range;
  std::uint64_t offset = 0;
  // How many of its first bytes were to be written. Unmodified pages of a file are left out.
  std::uint64_t dumped_size = 0;
  bool executable = false;
  bool writable = false;
};

struct CoreThread {
  pid_t tid = 0;
  ThreadContext context;
};

struct CoreSignal {
  int number = 0;
  pid_t tid = 0;
  std::optional<Address> address;  // The one that caused a fault.
};

struct CoreNotes {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string short_command;         // The kernel keeps only its first 80 bytes.
  std::vector<CoreThread> threads;   // Never empty.
  std::optional<CoreSignal> signal;  // Empty for the core of a process that was merely stopped.
  std::vector<Mapping> files;        // By address, with only range, offset and path set.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> auxiliary_vector;

  // The value of an entry such as AT_ENTRY, or 0.
  [[nodiscard]] std::uint64_t auxiliary(std::uint64_t type) const;
};

// The arguments and the NAME=VALUE entries that a program was started with.
struct StartStrings {
  std::vector<std::string> command;
  std::vector<std::string> environment;
};

// As a Memory, it serves only the bytes that are in the file.
class CoreFile final : public Memory {
 public:
  // Throws CoreError.
  explicit CoreFile(const std::string& path);

  std::size_t read_some(Address address, void* target, std::size_t size) override;

  [[nodiscard]] const CoreNotes& notes() const { return notes_; }
  [[nodiscard]] const std::vector<CoreSegment>& segments() const { return segments_; }
  [[nodiscard]] const CoreSegment* segment_at(Address address) const;
  // Both lists are empty if the top of the main thread's stack is missing.
  StartStrings start_strings();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  // The size that the headers promise.
  [[nodiscard]] std::uint64_t full_size() const { return full_size_; }
  [[nodiscard]] bool is_cut() const { return size_ < full_size_; }
  [[nodiscard]] std::time_t written_at() const { return written_at_; }

 private:
  FileDescriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t full_size_ = 0;
  std::time_t written_at_ = 0;
  std::vector<CoreSegment> segments_;  // By address.
  CoreNotes notes_;
};

}  // namespace pysample::os
