#pragma once

#include <cstring>
#include <functional>
#include <set>
#include <string_view>
#include <vector>

#include "pysample/os/memory.hpp"

namespace pysample::testing {

// One range of readable addresses, which a test fills.
class FakeMemory final : public os::Memory {
 public:
  static constexpr os::Address kStart = 0x100000;
  static constexpr std::size_t kPageBytes = 4096;

  // Zeroed pages, so that readers which copy whole pages can read them too.
  os::Address allocate(std::size_t size = kPageBytes) {
    const os::Address address = kStart + bytes_.size();
    bytes_.resize(bytes_.size() + (size + kPageBytes - 1) / kPageBytes * kPageBytes);
    return address;
  }

  void write_bytes(os::Address address, std::string_view bytes) {
    for (const char byte : bytes) bytes_.at(address++ - kStart) = byte;
  }
  template <typename T = os::Address>
  void write(os::Address address, std::type_identity_t<T> value) {
    write_bytes(address, {reinterpret_cast<const char*>(&value), sizeof value});
  }

  std::size_t read_some(os::Address address, void* target, std::size_t size) override {
    if (before_read) before_read(address);
    if (address < kStart || address - kStart >= bytes_.size()) return 0;
    size = std::min(size, bytes_.size() - (address - kStart));
    if (size != 0) std::memcpy(target, &bytes_[address - kStart], size);
    return size;
  }

  // Lets a test change the memory in the middle of a reader's work.
  std::function<void(os::Address)> before_read;

 private:
  std::vector<char> bytes_;
};

// Passes reads on, and notes the pages that they start in.
class WatchedMemory final : public os::Memory {
 public:
  explicit WatchedMemory(os::Memory& source) : source_(source) {}

  std::size_t read_some(os::Address address, void* target, std::size_t size) override {
    pages.insert(address - address % FakeMemory::kPageBytes);
    return source_.read_some(address, target, size);
  }

  std::set<os::Address> pages;

 private:
  os::Memory& source_;
};

}  // namespace pysample::testing
