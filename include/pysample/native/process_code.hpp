#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "pysample/native/module_map.hpp"
#include "pysample/native/unwinder.hpp"

namespace pysample::native {

class CallFrameInfo;

// What unwinding needs to know of a process's code. The answer for each address is cached.
class ProcessCode final : public CodeMap {
 public:
  explicit ProcessCode(ModuleMap& modules);
  ~ProcessCode() override;

  UnwindPoint* executing(Address pc) override;
  UnwindPoint* returned_to(Address return_address) override;
  [[nodiscard]] bool is_known_code(Address address) const override;
  std::vector<Address> calls_between(Address caller, Address callee) override;
  bool jumps_into(Address first, Address second) override;

  // Call it before each stack. It keeps the caches current and bounded.
  void begin_stack();
  // Empties the caches, after which they point at no module.
  void clear();

 private:
  // What one entry of the unwind table covers.
  struct Part {
    const Module* module = nullptr;
    Address entry = 0;
    Range code;
    Address function = 0;
    std::uint32_t lookups = 0;
    std::vector<Address> row_starts;
    std::vector<std::optional<UnwindRule>> rules;
    std::optional<std::vector<Address>> exits;  // Where its first instructions jump to, outside it.
  };

  // Generated code can be replaced without a change of the memory map. So its rule is kept only
  // while the code stays the same at the two ends of the path that the rule was read from.
  struct PathEnds {
    Fingerprint start, end;
    // Of the last module map in which the code was anonymous. A library may take its place.
    std::uint64_t generation = 0;
  };

  Part* part_at(const Module& module, Address pc);
  UnwindRule rule_at(Part& part, Address pc);
  // Bit 63 of a key tells a return address from an executing instruction.
  UnwindPoint* cached(Address key);
  UnwindPoint* remember(Address key, const UnwindPoint& point);
  std::optional<UnwindPoint> describe(Address pc);
  bool is_new_code(Address address);
  UnwindPoint* with_current_rule(UnwindPoint* point, Address next_instruction);

  ModuleMap& modules_;
  os::CachedMemory memory_;  // Cleared for each stack.
  os::CachedMemory tables_;  // Unwind tables, which stay the same while their library is loaded.
  std::uint64_t tables_generation_ = 0;  // Of the module map.
  std::unique_ptr<CallFrameInfo> frame_info_;
  std::unordered_map<Address, UnwindPoint> points_;
  std::map<Address, Part> parts_;  // By their end.
  std::unordered_map<const UnwindPoint*, PathEnds> path_ends_;
  bool has_outdated_points_ = false;  // They can be dropped only between two stacks.
  std::map<std::pair<Address, Address>, std::vector<Address>> calls_between_;
  // A direct-mapped cache, which is quicker than `points_` and holds the points of a few stacks.
  static constexpr std::size_t kRecentPoints = 1024;
  std::array<std::pair<Address, UnwindPoint*>, kRecentPoints> recent_{};
  // The slots of `recent_` and the points that the last stack used, for begin_stack() to prefetch.
  std::vector<std::pair<const void*, const UnwindPoint*>> used_by_last_stack_;
  os::AddressSpace::TimePoint next_refresh_;
};

}  // namespace pysample::native
