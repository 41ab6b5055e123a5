#include "pysample/cpython/call_sites.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "operation_sites.hpp"

namespace pysample::cpython {
namespace {

// Bytecode is a row of units, each an opcode and one byte of argument.
constexpr std::uint32_t kUnitBytes = 2;
// An argument has at most 32 bits.
constexpr std::int64_t kMaxPrefixes = 3;
// Before 3.9, a finally clause is entered with one, two or six new values on the stack, depending
// on why it runs. The opcodes that end the clause are listed as if there were always six.
constexpr std::int64_t kFinallySlots = 6;

// The value stack before an instruction runs.
struct Stack {
  std::int64_t depth = 0;
  // The depth below the outermost finally clause that is running. Above it, `depth` is not exact.
  std::optional<std::int64_t> finally_base;
  std::optional<std::uint32_t> names_constant;  // For the call that comes next.

  [[nodiscard]] Stack changed_by(std::int64_t effect) const {
    const std::int64_t after = depth + effect;
    return {after, finally_base && after > *finally_base ? finally_base : std::nullopt};
  }
  bool operator==(const Stack&) const = default;
};

std::int64_t measure_of(Measure measure, std::int64_t argument) {
  switch (measure) {
    case Measure::Value:
      return argument;
    case Measure::Bit0:
      return argument & 1;
    case Measure::Bit2:
      return argument >> 2 & 1;
    case Measure::LowFourBitsSet:
      return std::popcount(static_cast<unsigned>(argument & 0xF));
    case Measure::SumOfBytes:
      return (argument & 0xFF) + (argument >> 8);
  }
  return 0;
}

// A number in an exception table has six bits in each byte, the highest first. Bit 6 of a byte says
// that another follows.
std::optional<std::int64_t> take_number(std::string_view& bytes) {
  constexpr int kMaxBytes = 5;  // CPython writes no number of more than 30 bits.
  std::int64_t number = 0;
  for (int count = 0; count < kMaxBytes && !bytes.empty(); ++count) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number = number << 6 | (byte & 0x3F);
    if ((byte & 0x40) == 0) return number;
  }
  return std::nullopt;
}

}  // namespace

// Follows every path through the bytecode, and visits each instruction once. The functions that
// return a bool return false when they find a contradiction.
class CallSites::Analysis {
 public:
  Analysis(const OpcodeTable& table, const Bytecode& bytecode)
      : table_(table),
        bytecode_(bytecode),
        size_(static_cast<std::int64_t>(bytecode.instructions.size() / kUnitBytes)),
        stacks_(size_),
        begins_finally_(size_) {}

  CallSites run() {
    result_.known_.resize(size_);
    if (!reach(0, {}) || !visit_pending()) return {};
    for (auto& [first, loop] : result_.loops_) loop.usual_end = loop.end;
    if (!reach_handlers() || !visit_pending()) return {};
    std::ranges::sort(result_.calls_, {}, &Row<CallSite>::unit);
    describe_loops();
    list_operations();
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool contains(std::int64_t unit) const { return unit >= 0 && unit < size_; }
  [[nodiscard]] std::uint8_t byte_at(std::int64_t unit, int index) const {
    return static_cast<std::uint8_t>(bytecode_.instructions[unit * kUnitBytes + index]);
  }
  [[nodiscard]] const Opcode& opcode_at(std::int64_t unit) const {
    return table_.opcodes[byte_at(unit, 0)];
  }

  [[nodiscard]] std::optional<Instruction> decode(std::int64_t first) const {
    std::int64_t argument = 0;
    for (std::int64_t unit = first; contains(unit) && unit <= first + kMaxPrefixes; ++unit) {
      const Opcode& opcode = opcode_at(unit);
      argument = argument << 8 | byte_at(unit, 1);
      if (opcode.flow == Flow::Prefix) continue;
      if (!contains(unit + opcode.caches)) break;
      return Instruction{&opcode, argument, first, unit, unit + 1 + opcode.caches};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::int64_t target_of(const Instruction& jump) const {
    const std::int64_t distance = jump.argument * table_.jump_unit / kUnitBytes;
    if (jump.opcode->target == Target::Absolute) return distance;
    return jump.opcode->target == Target::Forward ? jump.next + distance : jump.next - distance;
  }

  bool reach(std::int64_t unit, const Stack& stack) {
    if (!contains(unit) || stack.depth < 0) return false;
    if (!stack.finally_base && stack.depth > bytecode_.stack_size) return false;
    std::optional<Stack>& known = stacks_[unit];
    if (known) return *known == stack;
    known = stack;
    pending_.push_back(unit);
    return true;
  }

  bool reach_handlers() {
    for (std::string_view rest = bytecode_.exception_table; !rest.empty();) {
      const auto start = take_number(rest);
      const auto length = take_number(rest);
      const auto handler = take_number(rest);
      const auto depth_and_flag = take_number(rest);
      if (!start || !length || !handler || !depth_and_flag) return false;
      // The handler gets the exception and, if the flag is set, the offset that raised it.
      const std::int64_t pushed = 1 + (*depth_and_flag & 1);
      if (!reach(*handler, {(*depth_and_flag >> 1) + pushed})) return false;
    }
    return true;
  }

  bool visit_pending() {
    while (!pending_.empty()) {
      const std::int64_t unit = pending_.back();
      pending_.pop_back();
      if (!visit(unit)) return false;
    }
    return true;
  }

  bool visit(std::int64_t unit) {
    const auto instruction = decode(unit);
    if (!instruction) return false;
    const Opcode& opcode = *instruction->opcode;
    if (opcode.flow == Flow::Unknown) return true;

    const Stack before = stacks_[unit].value_or(Stack{});
    const std::int64_t varying = opcode.factor * measure_of(opcode.measure, instruction->argument);
    Stack after = before.changed_by(opcode.effect + varying);
    if (opcode.names_keywords)
      after.names_constant = static_cast<std::uint32_t>(instruction->argument);
    if (opcode.is_precall) after.names_constant = before.names_constant;
    const bool is_call = opcode.call != CallSlots::NotACall;
    if (!is_call || !before.finally_base) {
      std::fill(result_.known_.begin() + unit, result_.known_.begin() + instruction->next, true);
      if (is_call && !add_call(*instruction, before, after.depth)) return false;
    }
    if (!before.finally_base)
      steps_.push_back({*instruction, before.depth, after.depth, target_of(*instruction)});

    const Stack after_jump = before.changed_by(opcode.jump_effect + varying);
    const std::int64_t target = target_of(*instruction);
    if (opcode.flow == Flow::Stop) return true;
    if ((opcode.flow == Flow::Jump || opcode.flow == Flow::Branch) && contains(target) &&
        target <= unit) {
      std::uint32_t& end = result_.loops_[static_cast<std::uint32_t>(target)].end;
      end = std::max(end, static_cast<std::uint32_t>(instruction->next));
    }
    if (opcode.flow == Flow::Jump) return reach(target, after_jump);
    if (opcode.flow == Flow::Branch && !reach(target, after_jump)) return false;
    if (opcode.flow == Flow::SetupHandler && !set_up_handler(target, after_jump)) return false;
    if (contains(instruction->next) && begins_finally_[instruction->next]) {
      return reach(instruction->next,
                   {before.depth + kFinallySlots, before.finally_base.value_or(before.depth)});
    }
    return reach(instruction->next, after);
  }

  void describe_loops() {
    // Longer loops do more than poll, and each loop's instructions are decoded here once more.
    constexpr std::size_t kMaxLoopInstructions = 256;
    for (auto& [first, loop] : result_.loops_) {
      auto instruction = decode(first);
      // FOR_ITER is the one instruction that both branches and pushes a value.
      if (!instruction ||
          (instruction->opcode->flow == Flow::Branch && instruction->opcode->effect == 1))
        continue;
      WhileLoop content;
      for (; instruction && instruction->first < loop.end &&
             ++content.instructions <= kMaxLoopInstructions;
           instruction = decode(instruction->next)) {
        if (const auto divisor = instruction->opcode->name_divisor)
          content.names.push_back(static_cast<std::uint32_t>(instruction->argument / divisor));
      }
      if (content.instructions <= kMaxLoopInstructions) loop.content = std::move(content);
    }
  }

  [[nodiscard]] UnitRange innermost_loop(std::int64_t unit) const {
    const std::uint32_t first =
        result_.nesting_at(static_cast<std::uint32_t>(unit) * kUnitBytes).innermost_start /
        kUnitBytes;
    const auto loop = result_.loops_.find(first);
    if (loop == result_.loops_.end() || unit >= loop->second.usual_end) return {};
    return {first, loop->second.usual_end};
  }

  void list_operations() {
    std::ranges::sort(steps_, {}, [](const Step& step) { return step.instruction.first; });
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const Instruction& instruction = steps_[index].instruction;
      OperationSite site = operation_of(steps_[index]);
      if (site.action == Action::None) continue;
      if (site.action == Action::Iterate && instruction.opcode->flow == Flow::Branch) {
        ForLoop& loop = result_.for_loops_.emplace_back(for_loop_at(steps_, index));
        loop.start = static_cast<std::uint32_t>(instruction.first) * kUnitBytes;
        loop.end =
            static_cast<std::uint32_t>(std::clamp<std::int64_t>(steps_[index].target, 0, size_)) *
            kUnitBytes;
      }
      if (const auto target = replaced_operand(steps_, index, site.slot))
        site.replaces_operand = carries_over(steps_, *target, innermost_loop(instruction.first));
      result_.operations_.push_back({static_cast<std::uint32_t>(instruction.first),
                                     static_cast<std::uint32_t>(instruction.next), site});
    }
  }

  // A finally clause is followed only from the instruction before it, because the code after the
  // clause runs only if the clause was entered from there.
  bool set_up_handler(std::int64_t handler, const Stack& stack) {
    if (!contains(handler)) return false;
    if (opcode_at(handler).begins_except) return reach(handler, stack);
    begins_finally_[handler] = true;
    return true;
  }

  // The result of a call takes the place of its first slot, and is then the top of the stack.
  bool add_call(const Instruction& call, const Stack& before, std::int64_t depth_after) {
    const Opcode& opcode = *call.opcode;
    const std::int64_t slot = depth_after - (opcode.is_precall ? 2 : 1);
    if (slot < 0) return false;
    const std::int64_t count = opcode.arguments == CallArguments::Packed ? 0 : call.argument;
    const CallSite site{static_cast<std::uint32_t>(slot), opcode.call, opcode.arguments,
                        static_cast<std::uint32_t>(count), before.names_constant};
    for (std::int64_t unit = call.first; unit <= call.last; ++unit) {
      result_.calls_.push_back(
          {static_cast<std::uint32_t>(unit), static_cast<std::uint32_t>(call.next), site});
    }
    return true;
  }

  const OpcodeTable& table_;
  const Bytecode& bytecode_;
  std::int64_t size_;  // In units, as the indices of these vectors are.
  std::vector<std::optional<Stack>> stacks_;
  std::vector<bool> begins_finally_;
  std::vector<std::int64_t> pending_;
  std::vector<Step> steps_;
  CallSites result_;
};

CallSites::CallSites(const OpcodeTable& table, const Bytecode& bytecode)
    : CallSites(Analysis(table, bytecode).run()) {}

bool CallSites::knows(std::uint32_t byte_offset) const {
  const std::uint32_t unit = byte_offset / kUnitBytes;
  return unit < known_.size() && known_[unit];
}

const CallSite* CallSites::call_at(std::uint32_t byte_offset) const {
  const std::uint32_t unit = byte_offset / kUnitBytes;
  const auto row = std::ranges::lower_bound(calls_, unit, {}, &Row<CallSite>::unit);
  return row != calls_.end() && row->unit == unit ? &row->site : nullptr;
}

const CallSite* CallSites::call_around(std::uint32_t byte_offset) const {
  const std::uint32_t unit = byte_offset / kUnitBytes;
  const auto row = std::ranges::upper_bound(calls_, unit, {}, &Row<CallSite>::end);
  return row != calls_.end() && row->unit <= unit ? &row->site : nullptr;
}

const OperationSite* CallSites::operation_around(std::uint32_t byte_offset) const {
  const std::uint32_t unit = byte_offset / kUnitBytes;
  const auto row = std::ranges::upper_bound(operations_, unit, {}, &Row<OperationSite>::end);
  return row != operations_.end() && row->unit <= unit ? &row->site : nullptr;
}

Nesting CallSites::nesting_at(std::uint32_t byte_offset) const {
  const std::uint32_t unit = byte_offset / kUnitBytes;
  Nesting nesting;
  for (auto loop = loops_.begin(); loop != loops_.end() && loop->first <= unit; ++loop) {
    if (unit < loop->second.usual_end) nesting = {nesting.depth + 1, loop->first * kUnitBytes};
  }
  return nesting;
}

const WhileLoop* CallSites::while_loop_at(std::uint32_t byte_offset) const {
  const std::uint32_t unit = byte_offset / kUnitBytes;
  for (auto loop = std::make_reverse_iterator(loops_.upper_bound(unit)); loop != loops_.rend();
       ++loop) {
    const auto& [end, usual_end, content] = loop->second;
    if (unit < end) return content ? &*content : nullptr;
  }
  return nullptr;
}

}  // namespace pysample::cpython
