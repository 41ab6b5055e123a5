#include "return_path.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "instructions.hpp"
#include "pysample/os/registers.hpp"

namespace pysample::native {
namespace {

// An unrolled kernel of oneDNN has some thousands of instructions. This many take about 1 ms.
constexpr std::size_t kMaxPathInstructions = 40'000;
constexpr std::size_t kMaxPathBranches = 2'000;
constexpr std::size_t kMaxSavedWords = 64;
constexpr std::size_t kCodeBlockBytes = 4096;
constexpr std::int32_t kWord = sizeof(Address);

Recipe plus(Recipe value, std::int32_t offset) {
  if (offset == 0) return value;
  std::int32_t& sum = value.loads == 0 ? value.offset : value.offset_after_load;
  const bool fits = value.base != Recipe::kUnknown && value.loads < 2 &&
                    !__builtin_add_overflow(sum, offset, &sum);
  return fits ? value : Recipe{};
}

// The registers that unwinding needs, in terms of the registers and the stack at the path's start.
class PathState {
 public:
  void apply(const Instruction& instruction) {
    using Kind = Instruction::Kind;
    const auto [kind, length, target, source, offset] = instruction;
    if (kind == Kind::Push) {
      const Recipe value = get(source);
      sp_ = plus(sp_, -kWord);
      store(sp_, value);
    } else if (kind == Kind::Pop) {
      pop(target);
    } else if (kind == Kind::Leave) {
      sp_ = frame_pointer_;
      pop(os::kArchitecture.frame_pointer);
    } else if (kind == Kind::Move || kind == Kind::AddRegisters) {
      set(target, plus(get(source), offset));
    } else if (kind == Kind::Load) {
      set(target, load(plus(get(source), offset)));
    } else if (kind == Kind::Store && target == os::kArchitecture.stack_pointer) {
      store(plus(sp_, offset), get(source));
    }
  }

  // The rule, if the return address is now on top of the stack.
  [[nodiscard]] UnwindRule rule() const {
    const Recipe caller_sp = plus(sp_, kWord);
    const Recipe pc = load(sp_);
    if (caller_sp.base == Recipe::kUnknown || pc.loads == 0) return {};
    return {UnwindRule::Kind::Call, caller_sp, pc, frame_pointer_, second_base_};
  }

 private:
  struct SavedWord {
    Recipe address, value;
  };

  [[nodiscard]] Recipe get(unsigned number) const {
    if (number == os::kArchitecture.stack_pointer) return sp_;
    if (number == os::kArchitecture.frame_pointer) return frame_pointer_;
    return number == os::kArchitecture.second_base ? second_base_ : Recipe{};
  }

  void set(unsigned number, const Recipe& value) {
    if (number == os::kArchitecture.stack_pointer) sp_ = value;
    if (number == os::kArchitecture.frame_pointer) frame_pointer_ = value;
    if (number == os::kArchitecture.second_base) second_base_ = value;
  }

  void pop(unsigned number) {
    const Recipe value = load(sp_);
    sp_ = plus(sp_, kWord);
    set(number, value);
  }

  [[nodiscard]] Recipe load(Recipe address) const {
    const auto saved = std::ranges::find(saved_, address, &SavedWord::address);
    if (saved != saved_.end()) return saved->value;
    if (address.base == Recipe::kUnknown || address.loads == 2) return {};
    ++address.loads;
    return address;
  }

  // Spills of other registers are too many to remember. They matter only if they replace a word
  // that is remembered.
  void store(const Recipe& address, const Recipe& value) {
    std::erase_if(saved_, [&](const SavedWord& word) { return word.address == address; });
    if (address.base == Recipe::kUnknown || value.base == Recipe::kUnknown) return;
    if (saved_.size() == kMaxSavedWords) saved_.pop_back();
    saved_.push_back({address, value});
  }

  Recipe sp_{static_cast<std::uint8_t>(os::kArchitecture.stack_pointer)};
  Recipe frame_pointer_{static_cast<std::uint8_t>(os::kArchitecture.frame_pointer)};
  Recipe second_base_{static_cast<std::uint8_t>(os::kArchitecture.second_base)};
  std::vector<SavedWord> saved_;  // What the path has written to the stack.
};

// Every way out of a function leaves the stack as its caller expects it, so any one of them gives
// the rule, whichever way the thread will really take.
class PathSearch {
 public:
  explicit PathSearch(os::Memory& memory) : memory_(memory) {}

  ReturnPath run(Address pc) {
    paths_.push_back({pc});
    while (!paths_.empty()) {
      Path path = std::move(paths_.back());
      paths_.pop_back();
      const ReturnPath found = follow(path);
      if (found.rule.kind != UnwindRule::Kind::Missing) return found;
    }
    return tail_call_;
  }

 private:
  struct Path {
    Address pc = 0;
    PathState state;
  };

  ReturnPath follow(Path& path) {
    using Kind = Instruction::Kind;
    for (Kind previous = Kind::Other; ++instructions_ <= kMaxPathInstructions;) {
      const Instruction instruction = decode_instruction(code_at(path.pc));
      const Kind kind = instruction.kind;
      path.pc += instruction.length;
      if (kind == Kind::Stop) break;
      if (kind == Kind::Return) return {path.state.rule(), path.pc};
      if (kind == Kind::IndirectJump) {
        // A jump to a sum is a `switch` that stays in the function.
        if (previous != Kind::AddRegisters && tail_call_.rule.kind == UnwindRule::Kind::Missing)
          tail_call_ = {path.state.rule(), path.pc};
        break;
      }
      previous = kind;
      if (kind != Kind::Jump && kind != Kind::Branch && kind != Kind::Call) {
        path.state.apply(instruction);
        continue;
      }
      if (seen_.size() == kMaxPathBranches || !seen_.insert(path.pc).second) break;
      if (kind == Kind::Call) {
        // Unrelated code may follow a call that never returns, so other paths are tried first.
        paths_.push_front(std::move(path));
        break;
      }
      const Address destination = path.pc + instruction.offset;
      // The return is usually at the end, so the way that leads further ahead is tried first.
      if (kind == Kind::Branch) paths_.push_back({std::min(path.pc, destination), path.state});
      path.pc = kind == Kind::Branch ? std::max(path.pc, destination) : destination;
    }
    return {};
  }

  std::string_view code_at(Address pc) {
    const Address offset = pc - block_start_;
    if (offset >= block_.size() ||
        (block_.size() == kCodeBlockBytes && offset + kMaxInstructionBytes > block_.size())) {
      block_start_ = pc;
      block_ = memory_.bytes(pc, kCodeBlockBytes);
    }
    return std::string_view(block_).substr(pc - block_start_);
  }

  os::Memory& memory_;
  Address block_start_ = 0;
  std::string block_;
  std::deque<Path> paths_;            // Still to be followed, from the back.
  std::unordered_set<Address> seen_;  // The ends of the jumps, branches and calls so far.
  std::size_t instructions_ = 0;
  // CPython's JIT leaves some of its code only by a jump to other generated code, which then
  // returns to the same caller. Such a jump counts if no return is found.
  ReturnPath tail_call_;
};

}  // namespace

ReturnPath find_return_path(os::Memory& memory, os::Address pc) {
  return PathSearch(memory).run(pc);
}

}  // namespace pysample::native
