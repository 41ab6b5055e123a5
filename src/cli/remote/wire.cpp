#include "wire.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/hex.hpp>
#include <sstream>

namespace pysample::cli {
namespace {

constexpr std::string_view kWireMark = "@pysample ";
// srun cuts a line after 1,024 letters.
constexpr std::size_t kBytesInLine = 400;

}  // namespace

std::string wire_lines(std::string_view host, MessageKind kind, std::string_view content) {
  const std::string message = static_cast<char>(kind) + std::string(content);
  std::string lines;
  for (std::size_t start = 0; start < message.size(); start += kBytesInLine) {
    lines += fmt::format("{}{} {} {} {}\n", kWireMark, host, ::getpid(),
                         boost::algorithm::hex(message.substr(start, kBytesInLine)),
                         start + kBytesInLine < message.size() ? "more" : "end");
  }
  return lines;
}

std::optional<WireLine> parse_wire_line(std::string_view line) {
  const std::size_t mark = line.find(kWireMark);
  if (mark == std::string_view::npos) return std::nullopt;
  std::istringstream words(std::string(line.substr(mark + kWireMark.size())));
  WireLine parsed;
  std::string digits, ending;
  words >> parsed.host >> parsed.pid >> digits >> ending;
  parsed.is_last = ending == "end";
  if (!parsed.is_last && ending != "more") return std::nullopt;
  try {
    parsed.bytes = boost::algorithm::unhex(digits);
  } catch (const boost::algorithm::hex_decode_error&) {
    return std::nullopt;
  }
  return parsed;
}

}  // namespace pysample::cli
