// The part of StackReader that reads a call in progress from its frame's value stack.
#include <utility>

#include "pysample/cpython/objects.hpp"
#include "pysample/cpython/stack_reader.hpp"

namespace pysample::cpython {
namespace {

// The hash of a frame takes at most this many of its variables, and of the values beneath its call.
constexpr std::size_t kMaxHashedSlots = 64;
// Bounds the size of `is_iterator_type_`.
constexpr std::size_t kMaxIteratorTypes = 1024;

}  // namespace

Address StackReader::value_stack(os::Memory& memory, Address frame, const CodeCalls& calls) const {
  const auto& shape = layout_.frame;
  return shape.value_stack != kAbsent ? memory.pointer(frame + shape.value_stack)
                                      : frame + shape.locals + calls.local_count * sizeof(Address);
}

// A reference with all its tag bits set is a small integer, and stands for no object.
Address StackReader::object_of(Address reference) const {
  const Address tag_bits = layout_.frame.tag_bits;
  return tag_bits != 0 && (reference & tag_bits) == tag_bits ? 0 : reference & ~tag_bits;
}

// Empty if it is not known whether the innermost frame is at a call.
std::optional<StackReader::FrameCall> StackReader::innermost_call(os::Memory& memory,
                                                                  os::Memory& live,
                                                                  const PythonStack& stack) {
  if (stack.frames.empty() || stack.instruction < 0) return FrameCall{};
  const CodeCalls* calls =
      stack.innermost_code != 0 ? codes_.find_calls(live, stack.innermost_code) : nullptr;
  const auto offset = static_cast<std::uint32_t>(stack.instruction);
  if (calls == nullptr || !calls->sites.knows(offset)) return std::nullopt;
  const CallSite* site = calls->sites.call_at(offset);
  if (site == nullptr) return FrameCall{};
  return FrameCall{value_stack(memory, stack.innermost_frame, *calls), site};
}

// 0 if the innermost frame calls nothing, and empty if that is not known.
std::optional<Address> StackReader::called_object(os::Memory& memory, os::Memory& live,
                                                  const PythonStack& stack) {
  const auto call = innermost_call(memory, live, stack);
  if (!call) return std::nullopt;
  if (call->site == nullptr) return 0;
  const Address slot = call->values + call->site->slot * sizeof(Address);
  auto reference = memory.read<Address>(slot);
  if (reference == 0 && call->site->slots == CallSlots::MethodOrNull) {
    reference = memory.read<Address>(slot + sizeof(Address));
  }
  if (!reference) return std::nullopt;
  return object_of(*reference);
}

Callee StackReader::callee(os::Memory& memory, os::Memory& live, const PythonStack& stack) {
  const auto object = called_object(memory, live, stack);
  if (!object) return kUnknownCallee;
  return *object == 0 ? Callee{} : callables_.find(memory, live, *object);
}

const std::string* StackReader::called_method_name(os::Memory& memory, os::Memory& live,
                                                   const PythonStack& stack) {
  const Address object = called_object(memory, live, stack).value_or(0);
  return object == 0 ? nullptr : callables_.method_name(memory, live, object);
}

CallOperands StackReader::operands(os::Memory& memory, os::Memory& live, const PythonStack& stack) {
  const auto call = innermost_call(memory, live, stack);
  if (!call || call->site == nullptr) return {};
  const CallSite& site = *call->site;
  Address slot = call->values + site.slot * sizeof(Address);
  const auto take = [&] {
    return object_of(memory.pointer(std::exchange(slot, slot + sizeof(Address))));
  };
  Address callable = take();
  Address self = site.slots == CallSlots::Callable ? 0 : take();
  if (callable == 0) std::swap(callable, self);
  const CallableCache::BoundMethod method = callables_.bound_method(memory, live, callable);
  CallOperands operands{method.definition, method.self != 0 ? method.self : self};
  if (site.arguments == CallArguments::Packed || site.argument_count > operands.arguments.size())
    return operands;

  operands.has_arguments = true;
  while (operands.argument_count < site.argument_count)
    operands.arguments[operands.argument_count++] = take();
  if (site.arguments == CallArguments::ListedWithNames) operands.keyword_names = take();
  if (site.names_constant) {
    const Address constants = constants_of_code(memory, layout_, stack.innermost_code);
    operands.keyword_names = memory.pointer(constants + layout_.object.tuple_items +
                                            *site.names_constant * sizeof(Address));
  }
  return operands;
}

// Whether the object is an iterator that keeps its place in its first field.
bool StackReader::is_iterator(os::Memory& memory, os::Memory& live, Address object) {
  if (is_iterator_type_.size() > kMaxIteratorTypes) is_iterator_type_.clear();
  const Address type = memory.pointer(object + layout_.object.type());
  const auto [entry, is_new] = is_iterator_type_.try_emplace(type);
  if (is_new) {
    const std::string name = name_of_type(live, layout_, type);
    entry->second = name == "range_iterator" || name == "list_iterator" ||
                    name == "tuple_iterator" || name == "enumerate" || name == "itertools.count";
  }
  return entry->second;
}

std::uint64_t StackReader::hash_of_frames(os::Memory& memory, os::Memory& live,
                                          std::span<const FramePlace> places) {
  std::uint64_t hash = 0;
  const auto mix = [&hash](std::uint64_t word) { hash = (hash ^ word) * 0x9E3779B97F4A7C15 + 1; };
  const auto mix_frame = [&](const FramePlace& place) {
    const CodeCalls* calls =
        place.code != 0 && place.instruction >= 0 ? codes_.find_calls(live, place.code) : nullptr;
    if (calls == nullptr) return;
    mix(place.instruction);
    const Address locals = place.frame + layout_.frame.locals;
    const Address values = value_stack(memory, place.frame, *calls);
    for (Address slot = 0; slot < std::min((values - locals) / sizeof(Address), kMaxHashedSlots);
         ++slot) {
      mix(memory.pointer(locals + slot * sizeof(Address)));
    }
    // The iterators of the loops around a call or an operator lie beneath its operands.
    const OperationSite* site =
        calls->sites.operation_around(static_cast<std::uint32_t>(place.instruction));
    for (Address slot = 0; site != nullptr && slot < std::min<Address>(site->slot, kMaxHashedSlots);
         ++slot) {
      const Address reference = memory.pointer(values + slot * sizeof(Address));
      mix(reference);
      const Address object = object_of(reference);
      if (object != 0 && is_iterator(memory, live, object))
        mix(memory.pointer(object + layout_.object.header));
    }
  };
  std::ranges::for_each(places, mix_frame);
  return hash;
}

std::uint64_t StackReader::hash_of_loop_state(os::Memory& memory, os::Memory& live,
                                              const PythonStack& stack) {
  const std::array places{
      FramePlace{stack.innermost_frame, stack.innermost_code, stack.instruction}, stack.callers[0],
      stack.callers[1], stack.callers[2]};
  return hash_of_frames(memory, live, places);
}

}  // namespace pysample::cpython
