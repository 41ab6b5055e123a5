#pragma once

#include <array>
#include <cstring>

#include "pysample/cpython/layout.hpp"

namespace pysample::cpython {

// Part of a struct in the target, copied once. A field outside that part reads as zero.
class RemoteStruct {
 public:
  // NOLINTNEXTLINE(*-member-init): only bytes that were read are used.
  RemoteStruct(os::Memory& memory, Address address, Offset from, Offset to)
      : from_(from), size_(static_cast<std::size_t>(to - from)) {
    if (size_ > bytes_.size() || !memory.read(address + from, bytes_.data(), size_)) size_ = 0;
  }

  explicit operator bool() const { return size_ != 0; }

  template <typename T>
  [[nodiscard]] T get(Offset offset) const {
    T value{};
    const auto at = static_cast<std::size_t>(offset - from_);
    if (offset >= from_ && at + sizeof value <= size_)
      std::memcpy(&value, &bytes_[at], sizeof value);
    return value;
  }
  [[nodiscard]] Address pointer(Offset offset) const { return get<Address>(offset); }

 private:
  Offset from_;
  std::size_t size_;
  std::array<std::byte, 256> bytes_;
};

}  // namespace pysample::cpython
