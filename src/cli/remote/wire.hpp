// How a helper's messages travel. Launchers mix the output of their tasks line by line, cut long
// lines, and may put a label before each. So a message is sent as short lines of text, of which
// each names its sender.
#pragma once

#include <optional>
#include <string>

namespace pysample::cli {

enum class MessageKind : char {
  Alive = 'h',      // pysample's version, a space, and the host's clock in microseconds.
  Step = 'j',       // The number of the helpers' own step in the job.
  Problem = 'p',    // A sentence for the user.
  Stacks = 's',     // See stacks_message.hpp.
  Moved = 'm',      // The pids that are no longer where the stacks had them, between spaces.
  Recording = 'r',  // The number of a recording, a space, and its next bytes.
  End = 'e',        // The ticks that were taken, a space, and those that were missed.
};

struct WireLine {
  std::string host, pid;
  bool is_last = false;  // Of its message.
  std::string bytes;     // The first byte of a message is its kind.
};

std::string wire_lines(std::string_view host, MessageKind kind, std::string_view content);
// Empty for a line that no helper has written.
std::optional<WireLine> parse_wire_line(std::string_view line);

}  // namespace pysample::cli
