#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "pysample/native/module.hpp"
#include "pysample/os/address_space.hpp"

namespace pysample::native {

class ElfFile;

// Where a file is read. A thread that holds ptrace stops must choose the background.
enum class ReadFiles { OnThisThread, InBackground };

// Looks in the files of some modules for an address that memory does not show, such as that of a
// local symbol or a section. It holds no pointer to a module.
class FileSearch {
 public:
  // Gives the address in the file, if the file has one. It may run on another thread.
  using Find = std::optional<Address> (*)(const ElfFile&);

  explicit FileSearch(Find find) : find_(find) {}

  // Starts to search those of `modules` that are new, and forgets all other modules.
  void set_modules(std::span<const Module* const> modules, os::AddressSpace& space,
                   ReadFiles where);
  // Takes the results of finished searches, and never waits. True if one of them found an address.
  bool collect(os::AddressSpace& space) { return unanswered_ > 0 && collect_answers(space); }
  // The collected addresses, as they are in the process.
  [[nodiscard]] std::vector<Address> addresses() const;

 private:
  struct Request;
  struct Lookup {
    std::shared_ptr<Request> request;
    bool is_collected = false;
    os::AddressSpace::TimePoint retry_at;
  };

  static void start(Lookup& lookup, os::AddressSpace& space, ReadFiles where);
  bool collect_answers(os::AddressSpace& space);

  Find find_;
  std::vector<Lookup> lookups_;
  std::size_t unanswered_ = 0;
};

}  // namespace pysample::native
