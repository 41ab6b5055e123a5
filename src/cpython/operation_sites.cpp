#include "operation_sites.hpp"

#include <algorithm>

namespace pysample::cpython {
namespace {

using Space = VariableId::Space;

// These bound the searches from each instruction, since the bytecode is untrusted.
constexpr std::size_t kLongestStatement = 48;
constexpr std::ptrdiff_t kLongestLoop = 1024;

Action action_of(const Instruction& instruction) {
  // The arguments of BINARY_OP, and those of COMPARE_OP before 3.9.
  constexpr std::int64_t kAdd = 0, kAddInPlace = 13, kIndex = 26, kIn = 6, kNotIn = 7;
  const std::int64_t argument = instruction.argument;
  switch (instruction.opcode->action) {
    case Action::ByArgument:
      if (argument == kIndex) return Action::Index;
      if (argument == kAdd) return Action::Add;
      return argument == kAddInPlace ? Action::AddInPlace : Action::Arithmetic;
    case Action::CompareOrContains:
      return argument == kIn || argument == kNotIn ? Action::Contains : Action::Arithmetic;
    default:
      return instruction.opcode->action;
  }
}

// Of two variables that are loaded at once, this is the second.
std::optional<VariableId> loaded_by(const Instruction& instruction) {
  const std::int64_t argument = instruction.argument;
  if (const auto divisor = instruction.opcode->name_divisor)
    return VariableId{Space::Name, argument / divisor};
  switch (instruction.opcode->access) {
    case Access::LoadLocal:
      return VariableId{Space::Local, argument};
    case Access::LoadTwoLocals:
    case Access::StoreAndLoadLocals:
      return VariableId{Space::Local, argument & 0xF};
    case Access::LoadCell:
      return VariableId{Space::Cell, argument};
    case Access::LoadName:
      return VariableId{Space::Name, argument};
    case Access::LoadShiftedName:
      return VariableId{Space::Name, argument >> 1};
    default:
      return std::nullopt;
  }
}

std::optional<VariableId> first_loaded_by(const Instruction& instruction) {
  if (instruction.opcode->access != Access::LoadTwoLocals) return loaded_by(instruction);
  return VariableId{Space::Local, instruction.argument >> 4};
}

std::optional<Assignment> assignment_by(const Instruction& instruction) {
  switch (instruction.opcode->access) {
    case Access::StoreLocal:
      return Assignment{{Space::Local, instruction.argument}};
    case Access::StoreAndLoadLocals:
      return Assignment{{Space::Local, instruction.argument >> 4}};
    case Access::StoreModuleName:
      return Assignment{{Space::Name, instruction.argument}};
    case Access::StoreCell:
      return Assignment{{Space::Cell, instruction.argument}, true};
    case Access::StoreName:
      return Assignment{{Space::Name, instruction.argument}, true};
    default:
      return std::nullopt;
  }
}

// The assignment that ends the statement. An item's is taken to be to its container's variable.
std::optional<Assignment> assignment_after(std::span<const Step> steps, std::size_t index,
                                           std::int64_t slot) {
  std::optional<VariableId> container;
  for (std::size_t at = index + 1; at < std::min(steps.size(), index + kLongestStatement); ++at) {
    const auto& [instruction, before, after, target] = steps[at];
    if (auto assignment = assignment_by(instruction)) {
      assignment->unit = instruction.first;
      return assignment;
    }
    if (instruction.opcode->action == Action::StoreIndex && container)
      return Assignment{*container, true, true};
    if (instruction.opcode->flow != Flow::Next || after <= slot) break;
    const bool is_its_attribute = before == slot + 2 && instruction.opcode->name_divisor != 0;
    if (is_its_attribute || (before == slot + 1 && after > before))
      container = first_loaded_by(instruction);
  }
  return std::nullopt;
}

// Whether the value in `slot` gives way to a part of it, as in `window[1:]` or `table.tail(n)`.
bool is_cut_down(std::span<const Step> steps, std::int64_t slot) {
  return std::ranges::any_of(steps, [slot](const Step& step) {
    const OperationSite site = operation_of(step);
    return site.slot == slot && !step.instruction.opcode->is_precall &&
           (site.action == Action::Index || site.action == Action::Slice ||
            site.action == Action::Call);
  });
}

// What has put the value into `slot`. The steps are those that make a call's operands.
ForLoop::Argument source_of(std::span<const Step> steps, std::int64_t slot) {
  using From = ForLoop::Argument::From;
  const auto writes = [slot](const Step& step) {
    return !step.instruction.opcode->names_keywords &&
           (step.before <= slot || step.after <= slot + 1);
  };
  const auto step = std::find_if(steps.rbegin(), steps.rend(), writes);
  if (step == steps.rend() || step->before > slot) return {};
  const Instruction& instruction = step->instruction;
  if (instruction.opcode->access == Access::LoadArgument)
    return {From::Itself, instruction.argument};
  if (instruction.opcode->access == Access::LoadConstant)
    return {From::Constant, instruction.argument};
  const auto variable =
      step->before == slot ? first_loaded_by(instruction) : loaded_by(instruction);
  if (!variable || variable->space == Space::Cell) return {};
  return {variable->space == Space::Local ? From::Local : From::Global, variable->index};
}

// A variable that the loop itself sets no longer holds what the loop has begun with.
bool is_set_in(std::span<const Step> loop, const ForLoop::Argument& argument) {
  using From = ForLoop::Argument::From;
  if (argument.from != From::Local && argument.from != From::Global) return false;
  const VariableId variable{argument.from == From::Local ? Space::Local : Space::Name,
                            argument.index};
  const std::int64_t end = loop.front().target;
  for (const Step& step : loop.first(std::min<std::size_t>(loop.size(), kLongestLoop))) {
    if (step.instruction.first >= end) break;
    const auto assignment = assignment_by(step.instruction);
    if (assignment && assignment->variable == variable) return true;
  }
  return false;
}

}  // namespace

ForLoop for_loop_at(std::span<const Step> steps, std::size_t index) {
  const OperationSite site = operation_of(steps[index]);
  ForLoop loop{.slot = site.slot, .slots = site.slot_count};
  if (index < 2 || !steps[index - 1].instruction.opcode->gets_iterator) return loop;
  std::size_t call = index - 2;
  if (call > 0 && steps[call - 1].instruction.opcode->is_precall) --call;
  const Opcode& opcode = *steps[call].instruction.opcode;
  const std::int64_t count = steps[call].instruction.argument;
  if (opcode.call == CallSlots::NotACall || opcode.arguments == CallArguments::Packed) return loop;
  const std::int64_t first = site.slot + (opcode.call == CallSlots::Callable ? 1 : 2);
  std::size_t start = call;
  while (start > 0 && call - start < kLongestStatement && steps[start].before > site.slot) --start;
  const std::span operands = steps.subspan(start, call - start);
  for (const Step& step : operands) {
    const auto name = loaded_by(step.instruction);
    if (step.before >= first && step.after > first) break;
    if (name && name->space == Space::Name)
      loop.callee_name = static_cast<std::uint32_t>(name->index);
  }
  // Only the first two arguments can say where a count begins.
  for (std::int64_t argument = 0; argument < std::min<std::int64_t>(count, 2); ++argument) {
    const ForLoop::Argument source = source_of(operands, first + argument);
    loop.arguments.push_back(is_set_in(steps.subspan(index), source) ? ForLoop::Argument()
                                                                     : source);
  }
  return loop;
}

OperationSite operation_of(const Step& step) {
  const Opcode& opcode = *step.instruction.opcode;
  const bool is_call = opcode.call != CallSlots::NotACall;
  const std::int64_t slot =
      is_call ? step.after - (opcode.is_precall ? 2 : 1) : step.before - opcode.operand_slots;
  if (slot < 0) return {};
  const Action action = is_call ? Action::Call : action_of(step.instruction);
  return {action, static_cast<std::uint32_t>(slot), opcode.operand_slots};
}

std::optional<Assignment> replaced_operand(std::span<const Step> steps, std::size_t index,
                                           std::int64_t slot) {
  const auto assignment = assignment_after(steps, index, slot);
  if (action_of(steps[index].instruction) == Action::AddInPlace) {
    // Only an item is assigned without a variable being loaded for it.
    return assignment.value_or(Assignment{.outlasts_frame = true});
  }
  for (std::size_t at = index; assignment && at-- > 0 && index - at < kLongestStatement;) {
    const Instruction& instruction = steps[at].instruction;
    const bool is_last = loaded_by(instruction) == assignment->variable;
    if ((is_last || first_loaded_by(instruction) == assignment->variable) &&
        (assignment->is_to_item ||
         !is_cut_down(steps.subspan(at, index - at), steps[at].after - (is_last ? 1 : 2))))
      return assignment;
    if (steps[at].before <= slot || assignment_by(instruction)) break;
  }
  return std::nullopt;
}

bool carries_over(std::span<const Step> steps, const Assignment& assignment, UnitRange loop) {
  if (assignment.outlasts_frame) return true;
  const auto unit_of = [](const Step& step) { return step.instruction.first; };
  const auto first = std::ranges::lower_bound(steps, loop.first, {}, unit_of);
  const auto end = std::ranges::lower_bound(steps, loop.end, {}, unit_of);
  if (first == end || end - first > kLongestLoop) return false;
  // An assignment that a branch can pass over, as for the first round, does not count.
  std::int64_t passed_until = 0;
  return std::none_of(first, end, [&](const Step& step) {
    const Flow flow = step.instruction.opcode->flow;
    if ((flow == Flow::Branch || flow == Flow::Jump) && step.target < loop.end)
      passed_until = std::max(passed_until, step.target);
    const auto other = assignment_by(step.instruction);
    return other && other->variable == assignment.variable && unit_of(step) != assignment.unit &&
           unit_of(step) >= passed_until;
  });
}

}  // namespace pysample::cpython
