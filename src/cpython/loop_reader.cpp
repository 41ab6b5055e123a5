#include "pysample/cpython/loop_reader.hpp"

#include "pysample/cpython/objects.hpp"
#include "pysample/os/memory_copy.hpp"

namespace pysample::cpython {
namespace {

// These bound the two tables.
constexpr std::size_t kMaxIteratorKinds = 1024;
constexpr std::size_t kMaxRuns = 256;
// As for enumerate(zip(a, b)).
constexpr int kMaxWrappingIterators = 3;
constexpr int kTornStrides = 16;
constexpr std::size_t kGlobalsSearched = 256;

}  // namespace

LoopReader::Kind LoopReader::kind_of(os::Memory& memory, os::Memory& live, Address object) {
  static const std::map<std::string_view, Kind> known{
      {"list_iterator", Kind::Indexed},
      {"tuple_iterator", Kind::Indexed},
      {"iterator", Kind::Indexed},
      {"range_iterator", Kind::Range},
      {"enumerate", Kind::Enumerate},
      {"zip", Kind::Zip},
      {"itertools.count", Kind::Count},
      {"_SingleProcessDataLoaderIter", Kind::Loader},
      {"_MultiProcessingDataLoaderIter", Kind::Loader},
      {"list", Kind::Sequence},
      {"tuple", Kind::Sequence}};
  if (kinds_.size() > kMaxIteratorKinds) kinds_.clear();
  const auto [entry, is_new] = kinds_.try_emplace(memory.pointer(object + layout_.object.type()));
  if (is_new) {
    const auto found = known.find(name_of_type(live, layout_, entry->first));
    if (found != known.end()) entry->second = found->second;
  }
  return entry->second;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
std::optional<LoopReader::Counter> LoopReader::counter_of(os::Memory& memory, os::Memory& live,
                                                          Address iterator, int depth) {
  if (depth > kMaxWrappingIterators) return std::nullopt;
  const Kind kind = kind_of(memory, live, iterator);
  const auto field = [&](Address index) {
    return memory.pointer(iterator + layout_.object.header + index * sizeof(Address));
  };
  const auto number = [&](Address index) { return static_cast<std::int64_t>(field(index)); };
  // An iterator that something else refers to may have been used before this loop. Without the GIL,
  // an object's count of references ends where its second word does.
  constexpr Address kHeaderWithGil = 16;
  const bool is_own = layout_.object.header == kHeaderWithGil
                          ? static_cast<std::uint32_t>(memory.pointer(iterator)) == 1
                          : memory.pointer(iterator + sizeof(Address)) >> 32 == 1;
  switch (kind) {
    case Kind::Indexed:
      return Counter{number(0), 1, is_own};
    case Kind::Range:
      if (layout_.object.range_has_index) return Counter{number(0), 1, is_own};
      return Counter{number(0), number(1), false,
                     static_cast<std::int64_t>(field(0) + field(1) * field(2))};
    case Kind::Count:
      return Counter{number(0), 1, false};
    case Kind::Enumerate: {
      const auto inner = counter_of(memory, live, field(1), depth + 1);
      return inner && inner->begins_at_zero ? inner : Counter{number(0), 1, false};
    }
    case Kind::Zip:
      return counter_of(memory, live, memory.pointer(field(1) + layout_.object.tuple_items),
                        depth + 1);
    case Kind::Loader:
      if (const auto count = read_small_int(
              memory, layout_, instance_attribute(memory, layout_, iterator, "_num_yielded")))
        return Counter{*count};
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

// A range forgets where it began, so that comes from the call that has made it.
std::optional<std::int64_t> LoopReader::stated_origin(os::Memory& live, const RunningLoop& loop) {
  using From = ForLoop::Argument::From;
  if (!loop.bytecode->callee_name) return std::nullopt;
  os::CachedMemory memory(live);
  const auto item = [&](Address tuple, std::int64_t index) {
    return memory.pointer(tuple + layout_.object.tuple_items + index * sizeof(Address));
  };
  const Address names = names_of_code(memory, layout_, loop.code);
  const auto callee = read_str(memory, layout_, item(names, *loop.bytecode->callee_name));
  const std::vector<ForLoop::Argument>& arguments = loop.bytecode->arguments;
  if (callee != "range" && callee != "enumerate" && callee != "count") return std::nullopt;
  if (arguments.size() < (callee == "count" ? 1U : 2U)) return 0;
  const auto [from, index] = arguments[callee == "enumerate" ? 1 : 0];
  Address object = 0;
  if (from == From::Itself) return index;
  if (from == From::Constant) object = item(constants_of_code(memory, layout_, loop.code), index);
  if (from == From::Local)
    object = memory.pointer(loop.frame + layout_.frame.locals + index * sizeof(Address)) &
             ~layout_.frame.tag_bits;
  if (from == From::Global) {
    const Address globals = memory.pointer(loop.frame + layout_.frame.globals);
    for (const auto& [key, value] : first_items(memory, layout_, globals, kGlobalsSearched)) {
      if (key == item(names, index)) object = value;
    }
  }
  if (name_of_type(memory, layout_, memory.pointer(object + layout_.object.type())) != "int")
    return std::nullopt;
  return read_small_int(memory, layout_, object);
}

void LoopReader::read(os::Memory& memory, os::Memory& live, std::span<const RunningLoop> loops,
                      std::vector<LoopPosition>& positions) {
  if (runs_.size() > kMaxRuns) runs_.clear();
  std::uint64_t outer = 0;
  for (const RunningLoop& loop : loops) {
    const Address iterator = memory.pointer(loop.iterator) & ~layout_.frame.tag_bits;
    // From 3.15 a list has no iterator, and its index lies in the next slot.
    const bool has_index =
        loop.bytecode->slots == 2 && kind_of(memory, live, iterator) == Kind::Sequence;
    const auto counter = has_index ? Counter{static_cast<std::int64_t>(
                                         memory.pointer(loop.iterator + sizeof(Address)) >> 2)}
                                   : counter_of(memory, live, iterator);
    if (!counter || counter->stride == 0 || counter->value == INT64_MAX) continue;
    const auto steps_from = [&](std::int64_t origin) -> std::uint64_t {
      const __int128_t distance = __int128_t{counter->value} - origin;
      const bool fits = distance % counter->stride == 0 && distance / counter->stride > 0;
      return fits ? static_cast<std::uint64_t>(distance / counter->stride) : 0;
    };
    const std::uint64_t place = (outer ^ iterator) * 0x9E3779B97F4A7C15 + loop.line;
    Run& run = runs_[loop.iterator];
    // A range's end is worked out from two fields, of which a thread may have changed only one yet.
    const __int128_t strides_off = (__int128_t{counter->end} - run.end) / counter->stride;
    const bool has_same_end = strides_off >= -kTornStrides && strides_off <= kTornStrides;
    if (run.id != place || !has_same_end || steps_from(run.origin) < run.step) {
      run = {place,
             counter->begins_at_zero ? 0 : stated_origin(live, loop).value_or(counter->value), 0,
             counter->end};
      // Without its origin, the loop is counted from here.
      if (steps_from(run.origin) == 0 && !counter->begins_at_zero)
        run.origin = static_cast<std::int64_t>(static_cast<std::uint64_t>(counter->value) -
                                               static_cast<std::uint64_t>(counter->stride));
    }
    run.step = steps_from(run.origin);
    if (run.step == 0) continue;
    const std::uint64_t id = place ^ static_cast<std::uint64_t>(run.end);
    positions.push_back({loop.function, loop.line, run.step, id});
    outer = id + run.step;
  }
}

}  // namespace pysample::cpython
