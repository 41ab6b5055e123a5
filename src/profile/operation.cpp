#include "pysample/profile/operation.hpp"

#include <span>

#include "attribute_fields.hpp"

namespace pysample::profile {
namespace {

// In the order of the enumerations. The first name of each is left out of the file.
constexpr std::array kKindNames{"", "index", "iterate", "add", "arithmetic", "contains", "call"};
constexpr std::array kOperandNames{"",      "element", "text",   "list",
                                   "array", "tensor",  "column", "table"};

template <typename Visit>
void visit_operation(auto& operation, auto& callee, Visit visit) {
  visit("op.line", operation.line);
  visit("op.kind", operation.kind, kKindNames);
  visit("op.operand", operation.operand, kOperandNames);
  visit("op.size", operation.size);
  visit("op.unknown_operand", operation.has_unknown_operand);
  visit("op.flat", operation.is_flat);
  visit("op.grows", operation.grows);
  visit("op.loops", operation.loops);
  visit("op.loop_line", operation.loop_line);
  visit("op.call", operation.call);
  visit("op.callee", callee.name);
  visit("op.package", callee.package);
}

}  // namespace

Attributes to_attributes(const Operation& operation, const CalledName& callee) {
  Attributes attributes;
  visit_operation(operation, callee, FieldWriter{attributes});
  return attributes;
}

std::pair<Operation, CalledName> operation_of(const Attributes& attributes) {
  std::pair<Operation, CalledName> result;
  visit_operation(result.first, result.second, FieldReader{attributes});
  return result;
}

}  // namespace pysample::profile
