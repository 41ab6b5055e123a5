#include "pysample/native/file_search.hpp"

#include <algorithm>
#include <atomic>

#include "pysample/native/elf_file.hpp"

namespace pysample::native {
namespace {

// A file may be unreadable only for a while, as when descriptors have run out. It may also be gone
// for good, so the tries are rare.
constexpr std::chrono::seconds kRetryInterval{1};

}  // namespace

// What a lookup shares with the thread that reads the file.
struct FileSearch::Request {
  enum class State { Running, Failed, Answered };

  Request(Module searched, Find how) : module(std::move(searched)), find(how) {}

  void run(const os::Files& files) {
    const auto file = ElfFile::of_module(module, files);
    if (const auto found = file ? find(*file) : std::nullopt) address = module.bias + *found;
    state = file ? State::Answered : State::Failed;
  }

  const Module module;
  const Find find;
  std::optional<Address> address;  // Other threads read it only once the state is Answered.
  std::atomic<State> state = State::Running;
};

void FileSearch::start(Lookup& lookup, os::AddressSpace& space, ReadFiles where) {
  const std::shared_ptr<Request>& request = lookup.request;
  request->state = Request::State::Running;
  lookup.retry_at = space.now() + kRetryInterval;
  if (where == ReadFiles::OnThisThread) {
    request->run(space.files());
  } else if (!space.post([request](const os::Files& files) { request->run(files); })) {
    request->state = Request::State::Failed;
  }
}

void FileSearch::set_modules(std::span<const Module* const> modules, os::AddressSpace& space,
                             ReadFiles where) {
  std::vector<Lookup> lookups;
  for (const Module* module : modules) {
    const auto known = std::ranges::find_if(lookups_, [module](const Lookup& lookup) {
      return lookup.request->module.identity() == module->identity();
    });
    if (known != lookups_.end()) {
      lookups.push_back(*known);
    } else {
      lookups.push_back({std::make_shared<Request>(*module, find_)});
      start(lookups.back(), space, where);
    }
  }
  lookups_ = std::move(lookups);
  unanswered_ = std::ranges::count(lookups_, false, &Lookup::is_collected);
}

bool FileSearch::collect_answers(os::AddressSpace& space) {
  bool has_new_address = false;
  for (Lookup& lookup : lookups_) {
    if (lookup.is_collected) continue;
    const Request::State state = lookup.request->state;
    if (state == Request::State::Answered) {
      lookup.is_collected = true;
      --unanswered_;
      has_new_address = has_new_address || lookup.request->address.has_value();
    } else if (state == Request::State::Failed && space.now() >= lookup.retry_at) {
      start(lookup, space, ReadFiles::InBackground);
    }
  }
  return has_new_address;
}

std::vector<Address> FileSearch::addresses() const {
  std::vector<Address> found;
  for (const Lookup& lookup : lookups_) {
    if (!lookup.is_collected) continue;
    if (const std::optional<Address>& address = lookup.request->address) found.push_back(*address);
  }
  return found;
}

}  // namespace pysample::native
