#include "chunk.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>

#include "pysample/profile/model.hpp"
#include "pysample/profile/recording_error.hpp"

namespace pysample::profile::chunk {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

struct ChunkHeader {
  std::uint32_t packed_size;
  std::uint32_t size;
  std::uint32_t checksum;  // CRC-32 of the packed bytes.
};

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void read_exactly(std::istream& input, void* target, std::size_t size) {
  if (!input.read(static_cast<char*>(target), static_cast<std::streamsize>(size))) {
    throw RecordingError("it is cut off");
  }
}

const Bytef* data_of(std::string_view bytes) {
  return reinterpret_cast<const Bytef*>(bytes.data());
}

std::uint32_t checksum_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32(0, data_of(bytes), static_cast<uInt>(bytes.size())));
}

}  // namespace

std::string opening() { return std::string(kSignature) + bytes_of(kFormatVersion); }

void read_opening(std::istream& input) {
  std::array<char, kSignature.size()> signature{};
  read_exactly(input, signature.data(), signature.size());
  if (std::string_view(signature.data(), signature.size()) != kSignature) {
    throw RecordingError("it is not a pysample recording");
  }
  std::uint32_t version = 0;
  read_exactly(input, &version, sizeof version);
  if (version > kFormatVersion) {
    throw RecordingError(
        fmt::format("it has format version {}, and this pysample reads up to version {}; upgrade "
                    "pysample to read it",
                    version, kFormatVersion));
  }
}

std::string pack(std::string_view records) {
  // Most chunks are small. They get a small window and hash table, because clearing zlib's
  // full-sized tables would take longer than compressing.
  constexpr std::size_t kSmallChunkBytes = 8192;
  constexpr int kSmallWindowBits = 10;
  constexpr int kSmallMemoryLevel = 4;
  constexpr int kDefaultMemoryLevel = 8;
  const bool is_small = records.size() < kSmallChunkBytes;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, is_small ? kSmallWindowBits : MAX_WBITS,
                   is_small ? kSmallMemoryLevel : kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, records.size()), '\0');
  stream.next_in = const_cast<Bytef*>(data_of(records));
  stream.avail_in = static_cast<uInt>(records.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return bytes_of(ChunkHeader{static_cast<std::uint32_t>(packed.size()),
                              static_cast<std::uint32_t>(records.size()), checksum_of(packed)}) +
         packed;
}

bool unpack(std::istream& input, std::string& records) {
  if (input.peek() == std::istream::traits_type::eof()) return false;
  ChunkHeader header{};
  read_exactly(input, &header, sizeof header);
  if (header.size > kMaxChunkBytes || header.packed_size > compressBound(kMaxChunkBytes)) {
    throw RecordingError("a chunk is damaged or over the limit of 16 MiB");
  }
  std::string packed(header.packed_size, '\0');
  read_exactly(input, packed.data(), packed.size());
  records.resize(header.size);
  uLongf size = records.size();
  if (checksum_of(packed) != header.checksum ||
      uncompress(reinterpret_cast<Bytef*>(records.data()), &size, data_of(packed), packed.size()) !=
          Z_OK ||
      size != records.size()) {
    throw RecordingError("a chunk is damaged");
  }
  return true;
}

}  // namespace pysample::profile::chunk
