#include <algorithm>
#include <cmath>
#include <limits>

#include "marshal_reader.hpp"
#include "pysample/import/pstats.hpp"
#include "pysample/profile/recording_error.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::importing {
namespace {

using analysis::Cost;
using analysis::FunctionId;
using marshal::Type;
using marshal::ValueId;

constexpr double kMaxCallCount = 0x1p62;
constexpr double kMaxSeconds = 1e12;  // Keeps sums finite, also in microseconds.

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : document_(bytes), edges_left_(bytes.size()) {}

  analysis::CallGraph run() {
    const auto entries = document_.dict(document_.root());
    for (std::size_t index = 0; index < entries.size(); index += 2) {
      // The sampling profiler of Python 3.15 marks its files with the key ('__sampled__',).
      if (document_.tuple(entries[index]).size() == 1) continue;
      read_entry(function(entries[index]), fields(entries[index + 1], 5));
    }
    return std::move(graph_);
  }

 private:
  [[nodiscard]] std::span<const ValueId> fields(ValueId tuple, std::size_t count) const {
    if (document_.tuple(tuple).size() != count) marshal::reject();
    return document_.tuple(tuple);
  }

  [[nodiscard]] double number(ValueId id, double limit) const {
    const double value = document_.number(id);
    if (std::isnan(value) || std::abs(value) > limit) marshal::reject();
    return value;
  }

  [[nodiscard]] std::uint64_t count(ValueId id, double limit = kMaxCallCount) const {
    return static_cast<std::uint64_t>(std::max(0.0, number(id, limit)));
  }

  [[nodiscard]] Cost cost(std::span<const ValueId> values) const {
    return {count(values[0]), count(values[1]), number(values[2], kMaxSeconds),
            number(values[3], kMaxSeconds)};
  }

  std::string name(ValueId id) {
    if (document_.type(id) == Type::Other) return "<code object>";
    const std::string_view text = document_.text(id);
    // A byte that is not UTF-8 takes three bytes in marshal's form.
    if (text.size() > profile::kMaxNameBytes * 3 || text.size() > name_bytes_left_) {
      throw profile::RecordingError("its names are over the limit of 192 KiB each, 256 MiB in all");
    }
    name_bytes_left_ -= text.size();
    return profile::from_python_string(text);
  }

  FunctionId function(ValueId key) {
    const auto parts = fields(key, 3);
    const std::uint64_t line = document_.type(parts[1]) == Type::Other
                                   ? 0
                                   : count(parts[1], std::numeric_limits<std::uint32_t>::max());
    return graph_.intern({name(parts[0]), static_cast<std::uint32_t>(line), name(parts[2])});
  }

  void read_entry(FunctionId id, std::span<const ValueId> values) {
    const Cost whole = cost(values);
    graph_[id].cost += whole;
    const auto callers = document_.dict(values[4]);
    // Back-references could make a small file stand for billions of edges.
    if (callers.size() > edges_left_) marshal::reject();
    edges_left_ -= callers.size();

    double counted_calls = 0;
    for (std::size_t index = 1; index < callers.size(); index += 2) {
      if (document_.type(callers[index]) != Type::Number) continue;
      counted_calls += static_cast<double>(count(callers[index]));
    }
    for (std::size_t index = 0; index < callers.size(); index += 2) {
      const FunctionId caller = function(callers[index]);
      const ValueId value = callers[index + 1];
      Cost edge;
      if (document_.type(value) == Type::Number) {
        // The `profile` module counts calls only, so each gets an equal share of the time.
        const double share = static_cast<double>(count(value)) / std::max(counted_calls, 1.0);
        edge = {count(value), count(value), whole.self * share, whole.cumulative * share};
      } else {
        edge = cost(fields(value, 4));
        std::swap(edge.calls, edge.primitive_calls);
      }
      graph_[id].callers[caller] += edge;
    }
  }

  marshal::Document document_;
  analysis::CallGraph graph_;
  std::size_t edges_left_;
  std::size_t name_bytes_left_ = kMaxPstatsBytes;
};

}  // namespace

bool starts_like_pstats(std::string_view bytes) {
  const auto code = [&](std::size_t index) { return bytes[index] & 0x7F; };
  return bytes.size() >= 2 && code(0) == '{' &&
         (code(1) == '(' || code(1) == ')' || code(1) == '0');
}

analysis::CallGraph decode_pstats(std::string_view bytes) { return Decoder(bytes).run(); }

}  // namespace pysample::importing
