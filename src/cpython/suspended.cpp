#include "pysample/cpython/suspended.hpp"

#include <algorithm>

#include "greenlets.hpp"
#include "pysample/cpython/objects.hpp"
#include "pysample/os/memory_copy.hpp"
#include "suspended_search.hpp"

namespace pysample::cpython {
namespace {

// A task may run while it is read, and the read can then mix two of its stacks. Such a mixture
// does not come about this many times in a row.
constexpr int kAgreeingReads = 4;
// A task that has not stood still within this many reads is busy rather than suspended.
constexpr int kMaxReadRounds = 12;

// What one read has found. It has no frames if the object is not suspended.
struct SuspendedStack {
  std::string name;
  std::vector<PythonFrame> frames;
  std::vector<Address> addresses;

  bool operator==(const SuspendedStack&) const = default;
};

struct Candidate {
  Address object = 0;
  Suspendable kind = Suspendable::No;
  SuspendedStack stack;
  int agreeing_reads = 0;

  [[nodiscard]] bool is_settled() const { return agreeing_reads >= kAgreeingReads; }
};

class SuspendedReader {
 public:
  SuspendedReader(os::Memory& live, const Layout& layout, StackReader& stacks,
                  AsyncioReader& asyncio)
      : live_(live), layout_(layout), stacks_(stacks), asyncio_(asyncio) {}

  SuspendedStack read(const Candidate& candidate) {
    // Pages are not kept from one read to the next, so that each read is of one short moment.
    os::CachedMemory memory(live_);
    const Address object = candidate.object;
    // The object may have been freed since it was found, and its memory used for another.
    const Type& type = type_of(memory, object);
    if (type.kind != candidate.kind) return {};
    AsyncioTask task{.address = object, .stack = {.keeps_addresses = true}};
    bool is_suspended = false;
    if (candidate.kind == Suspendable::CompiledTask) {
      is_suspended = asyncio_.read_compiled_task(memory, task);
    } else if (candidate.kind == Suspendable::PythonTask) {
      is_suspended = asyncio_.read_python_task(memory, task);
    } else if (const auto greenlet = read_greenlet(memory, layout_, object)) {
      task.name = greenlet->is_main ? "main" : type.name;
      is_suspended = stacks_.read_parked(memory, greenlet->innermost_frame, task.stack);
    }
    if (!is_suspended) return {};
    return {std::move(task.name), std::move(task.stack.frames), std::move(task.stack.addresses)};
  }

  // Empty if the stack has changed by the time that its variables are read.
  std::vector<FrameLocals> locals_of(const Candidate& candidate) {
    os::CachedMemory memory(live_);
    auto locals = read_locals(memory, layout_, candidate.stack.addresses);
    return read(candidate) == candidate.stack ? locals : std::vector<FrameLocals>();
  }

 private:
  struct Type {
    Suspendable kind = Suspendable::No;
    std::string name;  // Without its module.
  };

  const Type& type_of(os::Memory& memory, Address object) {
    const Address address = memory.pointer(object + layout_.object.type());
    const auto [entry, is_new] = types_.try_emplace(address);
    if (is_new) {
      const std::string name = name_of_type(memory, layout_, address);
      entry->second = {suspendable_of_type(memory, layout_, address),
                       name.substr(name.rfind('.') + 1)};
    }
    return entry->second;
  }

  os::Memory& live_;
  const Layout& layout_;
  StackReader& stacks_;
  AsyncioReader& asyncio_;
  std::unordered_map<Address, Type> types_;
};

// Reads the candidates in turn, so that some time passes between two reads of each.
void settle(std::span<Candidate> candidates, SuspendedReader& reader, StackReader& stacks) {
  for (int round = 0; round < kMaxReadRounds; ++round) {
    stacks.check_code_again();
    for (Candidate& candidate : candidates) {
      if (candidate.is_settled()) continue;
      SuspendedStack stack = reader.read(candidate);
      candidate.agreeing_reads = stack == candidate.stack ? candidate.agreeing_reads + 1 : 1;
      candidate.stack = std::move(stack);
    }
  }
}

std::vector<SuspendedGroup> group_candidates(std::vector<Candidate> candidates,
                                             SuspendedReader& reader,
                                             const SuspendedRequest& request) {
  // Shorter names come first, which puts Task-9 before Task-10.
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    return std::pair(candidate.stack.name.size(), std::string_view(candidate.stack.name));
  });
  using Place = std::vector<std::pair<const PythonFunction*, std::uint32_t>>;
  std::map<std::pair<SuspendedGroup::Kind, Place>, std::size_t> indices;
  std::vector<SuspendedGroup> groups;
  for (const Candidate& candidate : candidates) {
    const auto kind = candidate.kind == Suspendable::Greenlet ? SuspendedGroup::Kind::Greenlet
                                                              : SuspendedGroup::Kind::Task;
    Place place;
    for (const PythonFrame& frame : candidate.stack.frames)
      place.emplace_back(frame.function, frame.line);
    const auto [entry, is_new] = indices.try_emplace({kind, std::move(place)}, groups.size());
    if (is_new) {
      groups.push_back({.kind = kind, .frames = candidate.stack.frames});
      if (request.locals) groups.back().locals = reader.locals_of(candidate);
    }
    groups[entry->second].names.push_back(candidate.stack.name);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const SuspendedGroup& group) { return group.names.size(); });
  return groups;
}

}  // namespace

bool can_find_tasks(const Layout& layout) {
  return layout.coroutine.frame != kAbsent &&
         (layout.lists_tasks || layout.collector_lists_before_flag != 0);
}

bool can_find_greenlets(const Layout& layout) { return layout.collector_lists_before_flag != 0; }

Suspended read_suspended(os::Memory& live, const Runtime& runtime, StackReader& stacks,
                         AsyncioReader& asyncio, const SuspendedRequest& request) {
  // Candidates are settled in batches, so that the deadline leaves none of them half read.
  constexpr std::size_t kBatch = 256;
  const Suspendables found = find_suspendables(live, runtime, asyncio, request);
  Suspended result{.is_complete = found.is_complete};
  std::vector<Candidate> candidates;
  candidates.reserve(found.objects.size());
  for (const auto& [object, kind] : found.objects) candidates.push_back({object, kind});

  SuspendedReader reader(live, runtime.layout, stacks, asyncio);
  std::size_t done = 0;
  while (done < candidates.size() && std::chrono::steady_clock::now() < request.read_until) {
    const std::size_t count = std::min(kBatch, candidates.size() - done);
    settle(std::span(candidates).subspan(done, count), reader, stacks);
    done += count;
  }
  if (done < candidates.size()) result.is_complete = false;
  candidates.resize(done);
  result.changing = std::erase_if(candidates, [](const auto& one) { return !one.is_settled(); });
  std::erase_if(candidates, [](const Candidate& one) { return one.stack.frames.empty(); });
  result.groups = group_candidates(std::move(candidates), reader, request);
  return result;
}

}  // namespace pysample::cpython
