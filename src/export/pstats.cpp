#include "pysample/export/pstats.hpp"

#include <limits>

#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

// Writes only the marshal codes that Python 2.7 and 3.x read alike.
class Marshaller {
 public:
  void code(char value) { bytes_ += value; }

  void tuple(std::int32_t size) { tagged('(', size); }

  void integer(std::uint64_t value) {
    if (value <= std::numeric_limits<std::int32_t>::max()) {
      tagged('i', static_cast<std::int32_t>(value));
      return;
    }
    std::vector<std::uint16_t> digits;
    // Python stores a long in digits of 15 bits.
    for (; value != 0; value >>= 15) digits.push_back(value & 0x7FFFU);
    tagged('l', static_cast<std::int32_t>(digits.size()));
    for (const std::uint16_t digit : digits) raw(digit);
  }

  void text(std::string_view value) {
    const std::string encoded = profile::to_python_string(value);
    tagged('t', static_cast<std::int32_t>(encoded.size()));
    bytes_ += encoded;
  }

  void key(const analysis::FunctionKey& value) {
    tuple(3);
    text(value.file);
    integer(value.line);
    text(value.name);
  }

  void cost(std::uint64_t first_count, std::uint64_t second_count, const analysis::Cost& times) {
    integer(first_count);
    integer(second_count);
    tagged('g', times.self);
    tagged('g', times.cumulative);
  }

  std::string take() { return std::move(bytes_); }

 private:
  void raw(auto value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void tagged(char tag, auto value) {
    code(tag);
    raw(value);
  }

  std::string bytes_;
};

std::string encode(const analysis::CallGraph& graph) {
  Marshaller out;
  out.code('{');
  for (const analysis::Function& function : graph.functions()) {
    out.key(function.key);
    out.tuple(5);
    out.cost(function.cost.primitive_calls, function.cost.calls, function.cost);
    out.code('{');
    for (const auto& [caller, cost] : function.callers) {
      out.key(graph.functions()[caller].key);
      out.tuple(4);
      // pstats has a caller's two counts in the opposite order.
      out.cost(cost.calls, cost.primitive_calls, cost);
    }
    out.code('0');
  }
  out.code('0');
  return out.take();
}

}  // namespace

std::string encode_pstats(const analysis::CallGraph& graph) {
  return graph.functions().empty() ? encode_pstats_note("[pysample: no samples]") : encode(graph);
}

std::string encode_pstats_note(const std::string& note) {
  // tuna fails unless the root takes over 10 microseconds. pstats still prints this time as 0.000.
  constexpr double kTokenSeconds = 1e-4;
  analysis::CallGraph graph;
  graph[graph.intern({analysis::kNoFile, 0, note})].cost = {1, 1, kTokenSeconds, kTokenSeconds};
  return encode(graph);
}

}  // namespace pysample::exporting
