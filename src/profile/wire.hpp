// The records inside a chunk, as docs/file-format.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pysample/profile/leb128.hpp"
#include "pysample/profile/model.hpp"
#include "pysample/profile/recording_error.hpp"

namespace pysample::profile::wire {

// From Header on, a record states its length, so that later versions can add fields and records.
enum class Tag : std::uint8_t {
  Tick = 1,
  Stack = 2,
  Header = 16,
  Frame = 17,
  Process = 18,
  Thread = 19,
  Missed = 20,
  Ending = 21,
  Usage = 22,
  ThreadTimes = 23,
  Limits = 24,
  GpuDevice = 25,
  GpuReading = 26,
  Attributes = 27,
  MpiCounts = 28,
  CompiledChildren = 29,
  Competitor = 30,
  Allocations = 31,
  Skipped = 32,
  Positions = 33,
};

// The memory that a frame, thread, process or competitor takes once its record has been read.
inline std::size_t table_bytes(Tag tag, std::size_t record_bytes) {
  // In a process's list of texts, each byte may stand for a whole empty string.
  return 2 * sizeof(Frame) + record_bytes * (tag == Tag::Process ? sizeof(std::string) : 1);
}

inline constexpr std::uint8_t kStateMask = 0x07;
inline constexpr std::uint8_t kHoldsGil = 0x08;
inline constexpr std::uint8_t kThreadEnded = 0x10;
inline constexpr std::uint8_t kWaitsForEver = 0x20;
inline constexpr std::uint8_t kCallParity = 0x40;
// The bits from this one up hold the id of the sample's attributes.
inline constexpr unsigned kAttributesShift = 8;

class Encoder {
 public:
  Encoder& number(std::uint64_t value) {
    append_leb128(bytes_, value);
    return *this;
  }
  // Writes the difference `now - before`, with its sign in the lowest bit (zigzag encoding).
  Encoder& change(std::uint64_t before, std::uint64_t now) {
    return number((now - before) << 1 ^ (0 - ((now - before) >> 63)));
  }
  Encoder& tag(Tag value) { return number(static_cast<std::uint8_t>(value)); }
  Encoder& time(Micros value) { return number(static_cast<std::uint64_t>(value.count())); }
  Encoder& flag(bool value) { return number(value ? 1 : 0); }
  Encoder& optional(std::optional<std::uint32_t> value) {
    return number(value ? *value + 1ULL : 0);
  }
  Encoder& text(std::string_view value) { return block(value.substr(0, kMaxNameBytes)); }
  Encoder& block(std::string_view value) {
    number(value.size());
    bytes_.append(value);
    return *this;
  }

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  void clear() { bytes_.clear(); }

 private:
  std::string bytes_;
};

class Decoder {
 public:
  Decoder() = default;
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  std::uint64_t number() {
    // Most numbers take one byte, and this much is small enough for the compiler to inline.
    if (rest_.empty() || static_cast<std::uint8_t>(rest_.front()) >= 0x80) return long_number();
    const auto value = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return value;
  }
  std::uint32_t below(std::uint64_t limit) {
    const std::uint64_t value = number();
    if (value >= limit) fail("a record holds a number that is out of range");
    return static_cast<std::uint32_t>(value);
  }
  std::uint64_t changed(std::uint64_t before) {
    const std::uint64_t step = number();
    return before + (step >> 1 ^ (0 - (step & 1)));
  }
  std::uint32_t number32() { return below(std::uint64_t{1} << 32); }
  Micros time() { return checked_time(number()); }
  bool flag() { return number() != 0; }
  std::optional<std::uint32_t> optional() {
    const std::uint32_t value = number32();
    return value == 0 ? std::nullopt : std::optional(value - 1);
  }
  std::string text() {
    const std::string_view value = block();
    if (value.size() > kMaxNameBytes) throw RecordingError("a name is over the limit of 64 KiB");
    return std::string(value);
  }
  std::string_view block() {
    const std::uint64_t size = number();
    if (size > rest_.size()) throw RecordingError("a record is malformed");
    const std::string_view value = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return value;
  }

  // Times are limited to 2^52 microseconds, or 142 years, so that sums of times cannot overflow.
  static Micros checked_time(std::uint64_t micros) {
    constexpr int kTimeBits = 52;
    if (micros >> kTimeBits != 0)
      throw RecordingError("a record holds a time that is out of range");
    return Micros(micros);
  }

 private:
  [[noreturn, gnu::noinline]] static void fail(const char* reason) { throw RecordingError(reason); }

  [[gnu::noinline]] std::uint64_t long_number() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail("a record is malformed");
  }

  std::string_view rest_;
};

}  // namespace pysample::profile::wire
