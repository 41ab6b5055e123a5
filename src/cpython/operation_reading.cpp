// The part of StackReader that tells what the program's own innermost frame is doing.
#include "pysample/cpython/stack_reader.hpp"

namespace pysample::cpython {
namespace {

using profile::Operation;
using Operand = Operation::Operand;

// Python's own operations on shorter strings and lists are part of any code.
constexpr std::uint64_t kLongSequence = 32;

Operation::Kind kind_of(Action action) {
  switch (action) {
    case Action::Index:
    case Action::Slice:
    case Action::StoreIndex:
    case Action::StoreSlice:
      return Operation::Kind::Index;
    case Action::Add:
    case Action::AddInPlace:
      return Operation::Kind::Add;
    case Action::Contains:
      return Operation::Kind::Contains;
    case Action::Iterate:
      return Operation::Kind::Iterate;
    case Action::Call:
      return Operation::Kind::Call;
    default:
      return Operation::Kind::Arithmetic;
  }
}

bool is_plain_python(const Operation& operation) {
  const bool is_sequence = operation.operand == Operand::Text || operation.operand == Operand::List;
  if (!is_sequence) return operation.operand == Operand::Number;
  return operation.size < kLongSequence ||
         (operation.kind != Operation::Kind::Contains && operation.kind != Operation::Kind::Call &&
          !operation.grows);
}

}  // namespace

void ProgramFrame::offer(const FramePlace& place, const PythonFunction& function,
                         std::size_t depth) {
  using profile::Origin;
  if (places[0].code != 0 && depth - index < places.size()) places.at(depth - index) = place;
  if (is_settled) return;
  if (function.origin == Origin::CommonLibrary) places = {};
  if (function.origin <= Origin::OtherPackage && places[0].code == 0) {
    places[0] = place;
    index = depth;
  }
  is_settled = function.origin == Origin::User;
}

void StackReader::read_call_operands(os::Memory& memory, os::Memory& live, Address values,
                                     const CallSite& site, const PackageAt& package_at,
                                     SeenOperation& seen) {
  Address slot = values + site.slot * sizeof(Address);
  const auto take = [&] {
    return object_of(memory.pointer(std::exchange(slot, slot + sizeof(Address))));
  };
  std::array<Address, CallOperands::kMaxArguments + 1> objects{};
  Address callable = take();
  objects[0] = site.slots == CallSlots::Callable ? 0 : take();
  if (callable == 0) std::swap(callable, objects[0]);
  const CallableCache::Named named = callables_.named(memory, live, callable, package_at);
  seen.callee = named.name;
  if (named.self != 0) objects[0] = named.self;
  const std::size_t count = std::min<std::size_t>(site.argument_count + 1, objects.size());
  for (std::size_t index = 1; index < count; ++index) objects.at(index) = take();
  const bool is_of_library = seen.callee == nullptr || !seen.callee->package.empty();
  operands_.read_call(std::span(objects).first(count), is_of_library, seen.operation);
  if (site.arguments == CallArguments::Packed || site.argument_count >= objects.size())
    seen.operation.has_unknown_operand = true;
}

void StackReader::read_operands(os::Memory& memory, Address values, const OperationSite& site,
                                Operation& operation) {
  std::array<Address, 4> objects{};
  const std::span used = std::span(objects).first(std::min<std::size_t>(site.slot_count, 4));
  memory.read(values + site.slot * sizeof(Address), used.data(), used.size_bytes());
  for (Address& object : used) object = object_of(object);
  switch (site.action) {
    case Action::Index:
      return operands_.read_index(objects[0], objects[1], 0, operation);
    case Action::Slice:
      return operands_.read_index(objects[0], 0, 0, operation);
    case Action::StoreIndex:
      return operands_.read_index(objects[1], objects[2], objects[0], operation);
    case Action::StoreSlice:
      return operands_.read_index(objects[1], 0, objects[0], operation);
    case Action::Iterate:
      return operands_.read_iteration(objects[0], operation);
    case Action::Contains:
      return operands_.read_operator(used.last(1), operation);
    default:
      operands_.read_operator(used, operation);
  }
  // Only a string cannot be added to in place.
  if (site.action == Action::AddInPlace && operation.operand != Operation::Operand::Text)
    operation.grows = false;
}

void StackReader::count_loops(os::Memory& memory, os::Memory& live, const PythonStack& stack,
                              Operation& operation) {
  const ProgramFrame& program = stack.program;
  const std::string& file = stack.frames[program.index].function->file;
  for (std::size_t outward = 0; outward < program.places.size(); ++outward) {
    const FramePlace& place = program.places.at(outward);
    if (place.code == 0 || place.instruction < 0) break;
    if (stack.frames[program.index + outward].function->file != file) continue;
    const CodeCalls* calls = codes_.find_calls(live, place.code);
    if (calls == nullptr) break;
    const Nesting nesting = calls->sites.nesting_at(static_cast<std::uint32_t>(place.instruction));
    operation.loops += nesting.depth;
    if (nesting.depth == 0 || operation.loop_line != 0) continue;
    if (const Code* code = codes_.find(memory, place.code))
      operation.loop_line = code->lines.line_at(nesting.innermost_start);
  }
}

SeenOperation StackReader::operation(os::Memory& memory, os::Memory& live, const PythonStack& stack,
                                     const PackageAt& package_at) {
  const FramePlace& place = stack.program.places[0];
  const CodeCalls* calls =
      place.code != 0 && place.instruction >= 0 ? codes_.find_calls(live, place.code) : nullptr;
  if (calls == nullptr) return {};
  const auto offset = static_cast<std::uint32_t>(place.instruction);
  SeenOperation seen;
  Operation& operation = seen.operation;
  if (const OperationSite* site = calls->sites.operation_around(offset)) {
    operation.kind = kind_of(site->action);
    operation.grows = site->replaces_operand;
    operands_.begin(memory, live);
    const Address values = value_stack(memory, place.frame, *calls);
    if (const CallSite* call = calls->sites.call_around(offset)) {
      read_call_operands(memory, live, values, *call, package_at, seen);
    } else {
      read_operands(memory, values, *site, operation);
    }
  }
  const bool is_in_library = stack.program.index > 0;
  const bool calls_library = seen.callee != nullptr && !seen.callee->package.empty();
  const bool takes_text =
      operation.kind == Operation::Kind::Call && operation.operand == Operation::Operand::Text;
  if (!is_in_library && !calls_library && !takes_text && is_plain_python(operation)) return {};
  operation.line = stack.frames[stack.program.index].line;
  count_loops(memory, live, stack, operation);
  // Where a size grows, that already shows that there are many calls.
  if (operation.kind == Operation::Kind::Iterate ||
      (operation.grows && !operation.has_unknown_operand))
    return seen;
  if (is_in_library || takes_text) {
    const std::uint64_t operands =
        operation.kind != Operation::Kind::Other ? operands_.hash_of_objects() : 0;
    seen.call_identity = hash_of_frames(memory, live, stack.program.places) ^ operands;
  } else if (operation.operand == Operand::List && !calls_library) {
    operation.call = (operands_.first_list() >> 4) % Operation::kCallValues + 1;
  }
  return seen;
}

const profile::CalledName* StackReader::called_name(os::Memory& memory, os::Memory& live,
                                                    const PythonStack& stack,
                                                    const PackageAt& package_at) {
  const Address object = called_object(memory, live, stack).value_or(0);
  return object == 0 ? nullptr : callables_.named(memory, live, object, package_at).name;
}

}  // namespace pysample::cpython
