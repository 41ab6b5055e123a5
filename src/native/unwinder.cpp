#include "pysample/native/unwinder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "instructions.hpp"

namespace pysample::native {
namespace {

using os::kArchitecture;

// The largest frames without a usable rule are OpenBLAS's kernels, with about 37 KB.
constexpr std::size_t kMaxSearchBytes = std::size_t{64} << 10;
// Bounds the work for one stack, whatever the stack holds.
constexpr int kMaxGuesses = 16;
// Bounds how many saved registers are tried between a frame's locals and its frame pointer.
constexpr Address kMaxSavedRegisters = 6;
// Bounds the search for a return address above the old stack pointer of a realigned frame.
constexpr Address kMaxSaveAreaBytes = 512;
// Bounds the search for a frame record above a leaf. Clang keeps the record above the locals.
constexpr Address kMaxLocalsBytes = 4096;
// A frame record is the caller's frame pointer and then the return address.
constexpr Address kRecordBytes = 2 * sizeof(Address);
// An address in user space has no bits set from this one up.
constexpr int kUserAddressBits = 56;

struct Cursor {
  os::Registers registers;
  UnwindPoint* point = nullptr;

  [[nodiscard]] Address sp() const {
    return registers.get(kArchitecture.stack_pointer).value_or(0);
  }
};

class Unwinder {
 public:
  Unwinder(const os::StackCopy& stack, os::Memory* beyond, CodeMap& code,
           std::vector<NativeFrame>& frames)
      : stack_(stack), beyond_(beyond), code_(code), frames_(frames), first_(frames.size()) {}

  Unwound run(const Cursor& innermost) {
    const Unwound result = walk(innermost);
    return result == Unwound::Whole && inferred_ ? Unwound::Inferred : result;
  }

 private:
  struct Word {
    Address address, value;
  };

  Unwound walk(Cursor cursor) {
    while (frames_.size() - first_ < kMaxNativeFrames) {
      UnwindPoint& point = *cursor.point;
      const Address sp = cursor.sp();
      frames_.push_back({point.location, sp});
      if (point.rule.kind == UnwindRule::Kind::Outermost) return Unwound::Whole;
      if (point.rule.sp.base == kArchitecture.frame_pointer) {
        const auto frame_pointer = cursor.registers.get(kArchitecture.frame_pointer);
        if (!frame_pointer) return guess_frame_pointer(cursor);
        if (guesses_ == 0) point.frame_size = static_cast<std::int32_t>(*frame_pointer - sp);
      }
      if (is_in_hidden_register(point.rule.pc, cursor))
        return search_above_leaf(cursor) ? Unwound::Whole : Unwound::Cut;
      if (!step(cursor)) return search_for_caller(cursor) ? Unwound::Whole : Unwound::Cut;
    }
    return Unwound::Cut;
  }

  [[nodiscard]] std::optional<Address> load(Address address) const {
    if (assumed_ && assumed_->address == address) return assumed_->value;
    const Address offset = address - stack_.start;
    if (offset < stack_.bytes.size() && stack_.bytes.size() - offset >= sizeof(Address)) {
      Address value = 0;
      std::memcpy(&value, &stack_.bytes[offset], sizeof value);
      return value;
    }
    return beyond_ != nullptr ? beyond_->read<Address>(address) : std::nullopt;
  }

  [[nodiscard]] std::optional<Address> evaluate(const Recipe& recipe, const Cursor& cursor) const {
    if (recipe.base == Recipe::kUnknown) return std::nullopt;
    const auto base = cursor.registers.get(recipe.base);
    if (!base) return std::nullopt;
    if (recipe.loads == 0) return *base + recipe.offset;
    const auto loaded = load(*base + recipe.offset);
    if (!loaded) return std::nullopt;
    const Address value = *loaded + recipe.offset_after_load;
    return recipe.loads == 1 ? value : load(value);
  }

  bool step(Cursor& cursor) {
    const UnwindRule& rule = cursor.point->rule;
    const auto sp = evaluate(rule.sp, cursor);
    const auto pc = evaluate(rule.pc, cursor);
    if (!sp || !pc) return false;
    const Address address = *pc & kArchitecture.code_address_mask;
    // A signal handler may run on a stack of its own. Any other caller lies at a higher address.
    const bool from_signal = rule.kind == UnwindRule::Kind::Signal;
    if (!from_signal && *sp < cursor.sp() + (rule.pc.loads > 0 ? 1 : 0)) return false;
    UnwindPoint* caller = from_signal ? code_.executing(address) : code_.returned_to(address);
    if (caller == nullptr) return false;

    const auto frame_pointer = evaluate(rule.frame_pointer, cursor);
    const auto second_base = evaluate(rule.second_base, cursor);
    cursor.point = caller;
    cursor.registers.forget_all();
    cursor.registers.set(kArchitecture.stack_pointer, *sp);
    if (frame_pointer) cursor.registers.set(kArchitecture.frame_pointer, *frame_pointer);
    if (second_base) cursor.registers.set(kArchitecture.second_base, *second_base);
    return true;
  }

  // A guess stands only if it leads all the way to the thread's first frame.
  bool try_guess(const Cursor& caller) {
    if (++guesses_ > kMaxGuesses) return false;
    const std::size_t certain = frames_.size();
    if (walk(caller) == Unwound::Whole) return true;
    frames_.resize(certain);
    return false;
  }

  bool try_frame_pointer(Cursor cursor, Address value) {
    if (value - cursor.sp() < cursor.point->locals_size || value < cursor.sp()) return false;
    cursor.registers.set(kArchitecture.frame_pointer, value);
    return step(cursor) && try_guess(cursor);
  }

  Unwound guess_frame_pointer(const Cursor& cursor) {
    const UnwindPoint& point = *cursor.point;
    const auto fits = [&](Address value) { return try_frame_pointer(cursor, value); };
    if (std::any_of(saved_by_callee_.begin(), saved_by_callee_.end(), fits)) return Unwound::Whole;
    if (point.frame_size && fits(cursor.sp() + *point.frame_size)) return Unwound::Whole;
    inferred_ = true;
    for (Address saved = 0; saved <= kMaxSavedRegisters; ++saved) {
      if (fits(cursor.sp() + point.locals_size + saved * sizeof(Address))) return Unwound::Whole;
    }
    return search_for_caller(cursor) ? Unwound::Whole : Unwound::NeedsFramePointer;
  }

  // Each stack is searched only once, because a second search could join a stale frame to live
  // ones.
  bool search_for_caller(const Cursor& callee) {
    if (std::exchange(has_searched_, true)) return false;
    const Range frame{callee.sp(), callee.sp() + kMaxSearchBytes};
    if (const auto slot = unread_slot_of_old_sp(callee))
      return search_for_old_sp(callee, *slot, frame);
    // Code that realigns the stack keeps the old pointer in a register.
    for (const unsigned base_register : {kArchitecture.second_base, kArchitecture.frame_pointer}) {
      const Address old_sp = callee.registers.get(base_register).value_or(0);
      if (frame.contains(old_sp) && search(callee, {old_sp, old_sp + kMaxSaveAreaBytes}))
        return true;
    }
    return search(callee, frame);
  }

  // A rule may find the caller's stack pointer in the red zone beneath the present one, which a
  // perf event does not copy.
  [[nodiscard]] std::optional<Address> unread_slot_of_old_sp(const Cursor& callee) const {
    const Recipe& saved = callee.point->rule.sp;
    if (saved.loads != 1) return std::nullopt;
    const auto slot = evaluate({saved.base, 0, saved.offset}, callee);
    return slot && *slot < callee.sp() && !load(*slot) ? slot : std::nullopt;
  }

  // The red zone moves with the stack pointer, so such code has a lasting copy of that word in its
  // frame. A word is taken for it only if the rule then leads to a call of this very function.
  bool search_for_old_sp(const Cursor& callee, Address unread_slot, Range frame) {
    for (Address slot = frame.start; slot < frame.end; slot += sizeof(Address)) {
      const auto word = load(slot);
      if (!word || guesses_ >= kMaxGuesses) break;
      if (*word <= slot || !frame.contains(*word)) continue;
      Cursor caller = callee;
      assumed_ = {unread_slot, *word};
      const Address pc = evaluate(callee.point->rule.pc, callee).value_or(0);
      const bool fits = code_.is_known_code(pc) && step(caller) &&
                        may_call(caller.point->location, callee.point->location);
      assumed_.reset();
      if (fits && try_guess(caller)) return true;
    }
    return false;
  }

  // Looks in `slots` for the frame's return address. Calls that have returned leave stale return
  // addresses on the stack, so only a call that can have led to this function is accepted.
  bool search(const Cursor& callee, Range slots) {
    for (Address slot = slots.start; slot < slots.end; slot += sizeof(Address)) {
      const auto word = load(slot);
      const auto caller_sp = caller_sp_for_slot(slot);
      if (!word || !caller_sp || guesses_ >= kMaxGuesses) break;
      // Most words here are zeros or floating-point numbers.
      if (*word == 0 || *word >> kUserAddressBits != 0 || !code_.is_known_code(*word)) continue;
      Cursor caller{{}, code_.returned_to(*word)};
      if (caller.point == nullptr || !may_call(caller.point->location, callee.point->location))
        continue;
      caller.registers.set(kArchitecture.stack_pointer, *caller_sp);
      for (std::size_t i = 0; i < saved_by_callee_.size(); ++i) {
        saved_by_callee_[i] = load(slot - i * sizeof(Address)).value_or(0);
      }
      saved_by_callee_[0] = callee.registers.get(kArchitecture.frame_pointer).value_or(0);
      if (try_guess(caller)) return true;
    }
    return false;
  }

  static bool is_in_hidden_register(const Recipe& recipe, const Cursor& cursor) {
    return recipe.base == kArchitecture.second_base && recipe.loads == 0 &&
           !cursor.registers.get(recipe.base);
  }

  // On aarch64, a function that calls nothing leaves its return address in the link register, which
  // /proc does not show. But the leaf's caller has a frame record, which leads to the next caller.
  bool search_above_leaf(const Cursor& leaf) {
    const auto sp = evaluate(leaf.point->rule.sp, leaf);
    if (!sp) return false;
    inferred_ = true;
    bool is_first_record = true;
    for (Address record = *sp; record < *sp + kMaxLocalsBytes; record += kRecordBytes) {
      const UnwindPoint* outer = returned_to_from(record);
      if (outer == nullptr) continue;
      if (try_caller_of_leaf(leaf, *sp, record, outer->location.callee,
                             std::exchange(is_first_record, false)))
        return true;
    }
    return try_unknown_caller(leaf, *sp);
  }

  UnwindPoint* returned_to_from(Address record) {
    const Address word =
        load(record + sizeof(Address)).value_or(0) & kArchitecture.code_address_mask;
    return code_.is_known_code(word) ? code_.returned_to(word) : nullptr;
  }

  // `function` is the leaf's caller if it calls the leaf, and then has its frame record just here.
  // A rule that is based on the frame pointer fits any record, so it counts only for the first.
  bool try_caller_of_leaf(const Cursor& leaf, Address sp, Address record, Address function,
                          bool is_first_record) {
    if (function == 0) return false;
    const auto calls = code_.calls_between(function, leaf.point->location.function);
    for (const Address return_address : calls) {
      Cursor caller{{}, code_.returned_to(return_address)};
      if (caller.point == nullptr) continue;
      caller.registers.set(kArchitecture.stack_pointer, sp);
      if (is_first_record) caller.registers.set(kArchitecture.frame_pointer, record);
      const Recipe& saved = caller.point->rule.pc;
      const std::size_t index = frames_.size();
      if (saved.loads != 1 ||
          evaluate({saved.base, 0, saved.offset}, caller) != record + sizeof(Address) ||
          !try_guess(caller)) {
        continue;
      }
      // Nothing tells which of several calls it is, so the frame gets the function's first line.
      if (calls.size() > 1) frames_[index].location.pc = function;
      return true;
    }
    return false;
  }

  // A function that was called through a pointer cannot be named. GCC puts the frame record at the
  // bottom of the frame, and no other place is tried, since the locals may hold stale records.
  bool try_unknown_caller(const Cursor& leaf, Address record) {
    Cursor outer{{}, returned_to_from(record)};
    const Address frame_pointer = load(record).value_or(0);
    if (outer.point == nullptr) return false;
    const Recipe& own_record = outer.point->rule.frame_pointer;
    const Address sp = own_record.base == kArchitecture.stack_pointer
                           ? frame_pointer - own_record.offset
                           : record + kRecordBytes;
    if (own_record.loads != 1 || sp < record + kRecordBytes) return false;
    outer.registers.set(kArchitecture.stack_pointer, sp);
    outer.registers.set(kArchitecture.frame_pointer, frame_pointer);
    frames_.push_back({leaf.point->location, record, true});
    if (try_guess(outer)) return true;
    frames_.pop_back();
    return false;
  }

  // A direct call must name the function, or one that jumps to it, which is how OpenSSL reaches its
  // assembly. An indirect call must come from the same library, as those of BLAS's kernels do.
  bool may_call(const Location& caller, const Location& callee) {
    if (caller.callee == 0)
      return caller.module == callee.module && caller.function != callee.function;
    return caller.callee == callee.function || code_.jumps_into(caller.callee, callee.function);
  }

  const os::StackCopy& stack_;
  os::Memory* beyond_;
  CodeMap& code_;
  std::vector<NativeFrame>& frames_;
  std::size_t first_;
  int guesses_ = 0;
  bool has_searched_ = false;
  bool inferred_ = false;
  std::optional<Word> assumed_;  // It stands in for a word that the copy of the stack lacks.
  // Where a function without a rule may have left its caller's frame pointer.
  std::array<Address, 16> saved_by_callee_{};
};

}  // namespace

Unwound unwind(const os::Registers& registers, const os::StackCopy& stack, os::Memory* beyond,
               CodeMap& code, std::vector<NativeFrame>& frames) {
  UnwindPoint* point = code.executing(registers.pc);
  if (point == nullptr) return Unwound::Cut;
  return Unwinder(stack, beyond, code, frames).run({registers, point});
}

}  // namespace pysample::native
