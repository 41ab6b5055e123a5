#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <unordered_map>

#include <map>
#include "pysample/native/module_map.hpp"
#include "pysample/native/unwinder.hpp"

namespace pysample::native {

class CallFrameInfo;

// The code of a live process. Each address is looked into once.
class ProcessCode final : public CodeMap {
 public:
  ProcessCode(pid_t pid, ModuleMap& modules);
  ~ProcessCode() override;

  Site* executing(Address pc) override;
  Site* returned_to(Address return_address) override;
  [[nodiscard]] bool is_known_code(Address address) const override;

  // Call between stacks: it keeps the caches fresh and bounded.
  void tidy();
  // For when a library has been unloaded.
  void forget_everything();

 private:
  // What one entry of the unwind table covers.
  struct Part {
    Address entry = 0;
    Range code;
    Address function = 0;
    std::uint32_t lookups = 0;
    std::vector<Address> row_starts;
    std::vector<std::optional<UnwindRule>> rules;
  };

  Part* part_at(const Module& module, Address pc);
  UnwindRule rule_at(Part& part, Address pc);
  // Bit 63 of a key tells a return address from an executing instruction.
  Site* cached(Address key);
  Site* remember(Address key, const Site& site);
  std::optional<Site> describe(Address pc);
  bool is_new_code(Address address);

  os::ProcessMemory live_;
  os::CachedMemory memory_{live_};  // For one stack.
  os::CachedMemory tables_{live_};  // A library's unwind tables never change.
  ModuleMap& modules_;
  std::unique_ptr<CallFrameInfo> frame_info_;
  std::unordered_map<Address, Site> sites_;
  std::map<Address, Part> parts_;                        // By their end.
  std::array<std::pair<Address, Site*>, 256> recent_{};  // Spares the map's pointer chasing.
  std::chrono::steady_clock::time_point next_refresh_;
};

}  // namespace pysample::native
