#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace pysample::os {

using Address = std::uint64_t;

struct Range {
  Address start = 0;
  Address end = 0;

  [[nodiscard]] bool contains(Address address) const { return address >= start && address < end; }
  [[nodiscard]] std::size_t size() const { return end - start; }
  bool operator==(const Range&) const = default;
};

// The memory of another process: any address may be unreadable, and any content may be garbage.
class Memory {
 public:
  virtual ~Memory() = default;

  // Reads up to the first unreadable byte, and returns how many it got.
  virtual std::size_t read_some(Address address, void* target, std::size_t size) = 0;
  // Like read_some, for several pieces in order. Each `remote` piece is copied to the `local` piece
  // with the same index, which must have the same size.
  virtual std::size_t read_pieces(std::span<const iovec> local, std::span<const iovec> remote);

  bool read(Address address, void* target, std::size_t size) {
    return read_some(address, target, size) == size;
  }

  template <typename T>
  std::optional<T> read(Address address) {
    T value;
    return read(address, &value, sizeof value) ? std::optional<T>(value) : std::nullopt;
  }

  // An unreadable pointer gives 0, so that following a list ends there as at a null pointer.
  Address pointer(Address address) { return read<Address>(address).value_or(0); }

  // The caller must limit `count`. The result is shorter if the readable memory ends first.
  template <typename T>
  std::vector<T> array(Address address, std::size_t count) {
    std::vector<T> values(count);
    values.resize(read_some(address, values.data(), count * sizeof(T)) / sizeof(T));
    return values;
  }

  std::string bytes(Address address, std::size_t size);
  // Empty if no terminator comes within `limit` bytes.
  std::string c_string(Address address, std::size_t limit);
};

// The live memory of a process: one system call per read. Safe to share between threads.
class ProcessMemory final : public Memory {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid) {}

  std::size_t read_some(Address address, void* target, std::size_t size) override;
  std::size_t read_pieces(std::span<const iovec> local, std::span<const iovec> remote) override;
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

}  // namespace pysample::os
