// The container around the records: a signature, then compressed and checksummed chunks.
#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

namespace pysample::profile::chunk {

// The signature is not valid UTF-8, so no name in the pstats dict before the recording can imitate
// it.
inline constexpr std::string_view kSignature{"\xFF\x00pysample-rec\r\n", 16};
inline constexpr std::uint32_t kFormatVersion = 1;

std::string opening();
void read_opening(std::istream& input);

std::string pack(std::string_view records);
// False at the end of the input. Throws RecordingError for a cut or damaged chunk.
bool unpack(std::istream& input, std::string& records);

}  // namespace pysample::profile::chunk
