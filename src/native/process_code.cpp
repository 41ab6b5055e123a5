#include "pysample/native/process_code.hpp"

#include <algorithm>
#include <utility>

#include "call_frame_info.hpp"
#include "instructions.hpp"
#include "pysample/native/limits.hpp"
#include "return_path.hpp"

namespace pysample::native {
namespace {

constexpr Address kReturnBit = Address{1} << 63;
// Garbage on a stack can look like a return address into new code. After a reading of the memory
// map that finds no such code, the next one waits for this many times as long as the reading took.
constexpr int kRefreshBackoff = 20;
// The unwind entry of a linker's stubs has this many rows. Its rule is an expression of the address
// itself, so it cannot be cached by row.
constexpr std::size_t kRowsOfLinkerStubs = 3;
// Old toolchains give _start no unwind entry. It is no longer than this.
constexpr Address kStartCodeBytes = 64;
// Enough for an epilogue that frees the locals and restores six registers.
constexpr std::size_t kPathEndBytes = 32;
// A function is searched for its calls only on aarch64, whose instructions all have this size.
constexpr Address kFixedInstructionBytes = 4;
constexpr std::size_t kMaxSearchedCodeBytes = std::size_t{64} << 10;
// A function that only chooses a variant for this processor jumps to it within this many bytes.
constexpr std::size_t kMaxDispatchBytes = 256;

std::vector<Address> exits_of(os::Memory& memory, Range function) {
  const std::string code =
      memory.bytes(function.start, std::min<std::size_t>(function.size(), kMaxDispatchBytes));
  std::vector<Address> exits;
  for (std::size_t end = 0; end < code.size();) {
    const Instruction instruction = decode_instruction(std::string_view(code).substr(end));
    if (instruction.length == 0) break;
    end += instruction.length;
    const Address destination = function.start + end + instruction.offset;
    const bool jumps = instruction.kind == Instruction::Kind::Jump ||
                       instruction.kind == Instruction::Kind::Branch;
    if (jumps && !function.contains(destination)) exits.push_back(destination);
  }
  return exits;
}

}  // namespace

ProcessCode::ProcessCode(ModuleMap& modules)
    : modules_(modules),
      memory_(modules.space().memory()),
      tables_(modules.space().memory()),
      frame_info_(std::make_unique<CallFrameInfo>(tables_)) {}

ProcessCode::~ProcessCode() = default;

bool ProcessCode::is_known_code(Address address) const { return modules_.is_code(address); }

UnwindPoint* ProcessCode::cached(Address key) {
  auto& recent = recent_[(key ^ key >> 8) % recent_.size()];
  if (recent.first != key) {
    const auto found = points_.find(key);
    if (found == points_.end()) return nullptr;
    recent = {key, &found->second};
  }
  if (used_by_last_stack_.size() < kRecentPoints)
    used_by_last_stack_.emplace_back(&recent, recent.second);
  return recent.second;
}

UnwindPoint* ProcessCode::remember(Address key, const UnwindPoint& point) {
  return &points_.emplace(key, point).first->second;
}

ProcessCode::Part* ProcessCode::part_at(const Module& module, Address pc) {
  if (std::exchange(tables_generation_, modules_.generation()) != modules_.generation())
    tables_.clear();
  if (const auto known = parts_.upper_bound(pc);
      known != parts_.end() && known->second.code.contains(pc) && known->second.module == &module)
    return &known->second;
  // A compiler may have added a table to a page that is cached.
  if (module.kind != Module::Kind::Elf) tables_.clear();
  const auto entry = frame_info_->find(module, pc);
  if (!entry) return nullptr;
  return &(parts_[entry->code.end] = {&module, entry->address, entry->code,
                                      frame_info_->function_of(module, *entry)});
}

// Samples find a running function at many instructions, nearly all of which share one rule. So from
// the second lookup on, the rules are cached by row of the unwind table.
UnwindRule ProcessCode::rule_at(Part& part, Address pc) {
  const CallFrameInfo::Entry entry{part.entry, part.code};
  if (++part.lookups == 2) {
    part.row_starts = frame_info_->row_starts(entry);
    part.rules.resize(part.row_starts.size());
  }
  const auto row = std::ranges::upper_bound(part.row_starts, pc) - part.row_starts.begin() - 1;
  if (row < 0 || part.row_starts.size() == kRowsOfLinkerStubs) return frame_info_->rule(entry, pc);
  std::optional<UnwindRule>& rule = part.rules[row];
  if (!rule) rule = frame_info_->rule(entry, pc);
  return *rule;
}

std::optional<UnwindPoint> ProcessCode::describe(Address pc) {
  UnwindPoint point{{modules_.find(pc), pc}};
  const Module* module = point.location.module;
  if (module == nullptr) return std::nullopt;
  if (Part* part = part_at(*module, pc)) {
    point.location.function = part->function;
    point.rule = rule_at(*part, pc);
    if (point.rule.sp.base == os::kArchitecture.frame_pointer) {
      point.locals_size = size_of_locals(memory_, {point.location.function, pc});
    }
  } else if (module->is_program && pc - module->entry_point < kStartCodeBytes) {
    point.rule.kind = UnwindRule::Kind::Outermost;
  }
  return point;
}

UnwindPoint* ProcessCode::with_current_rule(UnwindPoint* point, Address next_instruction) {
  if (point->location.module->kind != Module::Kind::Anonymous) return point;
  os::Memory& live = modules_.space().memory();
  const auto [entry, is_new] = path_ends_.try_emplace(point);
  PathEnds& ends = entry->second;
  const bool is_map_newer =
      std::exchange(ends.generation, modules_.generation()) != modules_.generation();
  if (is_map_newer && !is_new && modules_.find(point->location.pc) != point->location.module)
    has_outdated_points_ = true;
  if (has_outdated_points_) return nullptr;
  if (!is_new && ends.start.holds_in(live) && ends.end.holds_in(live)) return point;
  const ReturnPath path = find_return_path(memory_, next_instruction);
  const bool is_found = path.rule.kind != UnwindRule::Kind::Missing;
  const Address epilogue = is_found ? path.end - kPathEndBytes : next_instruction;
  ends.start = {next_instruction, memory_.bytes(next_instruction, kPathEndBytes)};
  ends.end = {epilogue, memory_.bytes(epilogue, kPathEndBytes)};
  point->rule = is_found ? path.rule : rule_of_epilogue(memory_, next_instruction);
  return point;
}

UnwindPoint* ProcessCode::executing(Address pc) {
  if ((pc & kReturnBit) != 0) return nullptr;
  if (UnwindPoint* point = cached(pc)) return with_current_rule(point, pc);
  if (!modules_.is_code(pc)) modules_.refresh();
  const auto point = describe(pc);
  return point ? with_current_rule(remember(pc, *point), pc) : nullptr;
}

bool ProcessCode::is_new_code(Address address) {
  const auto start = modules_.space().now();
  if (start < next_refresh_) return false;
  modules_.refresh();
  if (modules_.is_code(address)) return true;
  next_refresh_ = start + (modules_.space().now() - start) * kRefreshBackoff;
  return false;
}

UnwindPoint* ProcessCode::returned_to(Address return_address) {
  if ((return_address & kReturnBit) != 0) return nullptr;
  const Address key = return_address | kReturnBit;
  // A point without a module stands for "nothing returns here".
  if (UnwindPoint* point = cached(key))
    return point->location.module != nullptr ? with_current_rule(point, return_address) : nullptr;

  const auto callee = call_before(memory_, return_address);
  if (!modules_.is_code(return_address - 1) && !(callee && is_new_code(return_address - 1)))
    return nullptr;
  // Generated code keeps tables beside its instructions, and many words of a stack point at those.
  // They are not remembered, since the code may be replaced by code that has a call there.
  if (!callee && modules_.is_generated(return_address - 1)) return nullptr;
  auto point = describe(return_address - 1);
  if (!point) return nullptr;
  if (point->rule.kind == UnwindRule::Kind::Missing)
    point->rule = rule_of_epilogue(memory_, return_address);
  if (!callee && point->rule.kind != UnwindRule::Kind::Signal) {
    if (point->location.module->kind != Module::Kind::Anonymous) remember(key, {});
    return nullptr;
  }
  point->location.callee = callee.value_or(0);
  point->location.callee_module = modules_.find(point->location.callee);
  return with_current_rule(remember(key, *point), return_address);
}

std::vector<Address> ProcessCode::calls_between(Address caller, Address callee) {
  const auto [entry, is_new] = calls_between_.try_emplace({caller, callee});
  const Module* module = is_new ? modules_.find(caller) : nullptr;
  const Part* part = module != nullptr ? part_at(*module, caller) : nullptr;
  if (part == nullptr || part->code.size() > kMaxSearchedCodeBytes) return entry->second;
  for (Address end = part->code.end; end > part->code.start; end -= kFixedInstructionBytes) {
    if (call_before(memory_, end) == callee) entry->second.push_back(end);
  }
  return entry->second;
}

bool ProcessCode::jumps_into(Address first, Address second) {
  const Module* module = modules_.find(first);
  if (module == nullptr || module != modules_.find(second)) return false;
  Part* from = part_at(*module, first);
  const Part* to = part_at(*module, second);
  if (from == nullptr || to == nullptr) return false;
  if (!from->exits) from->exits = exits_of(memory_, from->code);
  return std::ranges::any_of(*from->exits, [to](Address exit) { return to->code.contains(exit); });
}

void ProcessCode::begin_stack() {
  // The program has run since the last stack, so the points that the last stack used have left the
  // CPU's cache. Unwinding would miss on them one after the other, whereas prefetches overlap.
  for (const auto& [slot, point] : used_by_last_stack_) {
    __builtin_prefetch(slot);
    __builtin_prefetch(point);
    __builtin_prefetch(&point->frame_size);
  }
  used_by_last_stack_.clear();
  memory_.clear();
  // Points in generated code were cached as anonymous while their compiler's list was unknown.
  if (modules_.poll_jit_lists() || has_outdated_points_) clear();
  if (points_.size() + calls_between_.size() > kMaxUnwindPoints) {
    modules_.refresh();
    clear();
  }
}

void ProcessCode::clear() {
  has_outdated_points_ = false;
  points_.clear();
  parts_.clear();
  path_ends_.clear();
  calls_between_.clear();
  recent_ = {};
  used_by_last_stack_.clear();
  tables_.clear();
  memory_.clear();
}

}  // namespace pysample::native
