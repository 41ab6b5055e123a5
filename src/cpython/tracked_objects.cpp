#include "tracked_objects.hpp"

#include <algorithm>
#include <deque>

#include "pysample/os/memory_copy.hpp"

namespace pysample::cpython {
namespace {

// How often the walk of a list is started before it is given up.
constexpr int kListAttempts = 4;
// After a broken link, the walk can go back by at most this many objects.
constexpr std::size_t kTrailLength = 256;
// Bounds the broken links in one walk of a list.
constexpr std::size_t kMaxBrokenLinks = 4096;
// The clock is read once in this many steps.
constexpr std::size_t kStepsPerClockReading = 1024;

// The PyGC_Head that precedes each tracked object, or that is the head of a circular list.
struct CollectorLinks {
  static constexpr Address kFlags = 3;
  // During a collection, this flag says that `previous` holds a count instead of a pointer.
  static constexpr Address kIsCounting = 2;

  Address tagged_next = 0;
  Address tagged_previous = 0;

  [[nodiscard]] Address next() const { return tagged_next & ~kFlags; }
  [[nodiscard]] Address previous() const { return tagged_previous & ~kFlags; }
  [[nodiscard]] bool is_being_collected() const { return (tagged_previous & kIsCounting) != 0; }
  [[nodiscard]] bool follows(Address node) const {
    return next() != 0 && (previous() == node || is_being_collected());
  }
};

class CollectorLists {
 public:
  CollectorLists(os::Memory& live, const Layout& layout, Range state,
                 std::chrono::steady_clock::time_point deadline)
      : memory_(live), layout_(layout), state_(state), deadline_(deadline) {}

  // The youngest list comes first. Objects move only to older lists, so none can escape the walk.
  bool visit_all(const ObjectVisitor& visit) {
    // The places of the heads differ even between patch releases. A head is recognised by its first
    // or its last object, which points back at it.
    std::size_t heads = 0;
    bool is_whole = true;
    for (Address head = state_.start; head + sizeof(CollectorLinks) <= state_.end;
         head += sizeof(Address)) {
      if (!is_head(head)) continue;
      ++heads;
      int attempt = 0;
      while (attempt < kListAttempts && !visit_list(head, visit)) ++attempt;
      is_whole = is_whole && attempt < kListAttempts;
    }
    return is_whole && heads >= kGenerations;
  }

 private:
  // With the one that gc.freeze() fills.
  static constexpr std::size_t kGenerations = 4;

  CollectorLinks links_at(Address node) {
    return memory_.read<CollectorLinks>(node).value_or(CollectorLinks{});
  }

  bool is_head(Address address) {
    for (int attempt = 0; attempt < kListAttempts; ++attempt) {
      memory_.clear();
      const CollectorLinks links = links_at(address);
      if (links.next() == 0) return false;
      if (links_at(links.previous()).next() == address ||
          links_at(links.next()).previous() == address)
        return true;
    }
    return false;
  }

  bool visit_list(Address head, const ObjectVisitor& visit) {
    memory_.clear();
    std::deque<Address> trail{head};
    std::size_t broken_links = 0;
    // A collection reorders the list, which can make the walk skip a part.
    bool met_collection = false;
    for (std::size_t step = 0; !trail.empty() && broken_links < kMaxBrokenLinks; ++step) {
      if (step % kStepsPerClockReading == 0 && std::chrono::steady_clock::now() > deadline_)
        return false;
      const Address node = links_at(trail.back()).next();
      // Another head is reached if the walk has followed an object into another list.
      if (state_.contains(node)) return node == head && !met_collection;
      const CollectorLinks links = links_at(node);
      if (!links.follows(trail.back())) {
        // One of the two objects has been freed since its page was read.
        ++broken_links;
        memory_.clear();
        trail.pop_back();
        continue;
      }
      met_collection = met_collection || links.is_being_collected();
      const Address object = node + sizeof(CollectorLinks);
      visit(object, memory_.pointer(object + layout_.object.type()));
      trail.push_back(node);
      if (trail.size() > kTrailLength) trail.pop_front();
    }
    return false;
  }

  os::CachedMemory memory_;
  const Layout& layout_;
  Range state_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace

bool visit_tracked_objects(os::Memory& live, const Runtime& runtime, Address interpreter,
                           std::chrono::steady_clock::time_point deadline,
                           const ObjectVisitor& visit) {
  const Layout& layout = runtime.layout;
  const Address flag = layout.interpreter.collecting != kAbsent
                           ? interpreter + layout.interpreter.collecting
                           : runtime.collecting;
  CollectorLists lists(live, layout, {flag - layout.collector_lists_before_flag, flag}, deadline);
  return lists.visit_all(visit);
}

}  // namespace pysample::cpython
