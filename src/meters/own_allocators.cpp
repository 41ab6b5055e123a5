#include "own_allocators.hpp"

#include <charconv>
#include <utility>

#include "pysample/os/memory_map.hpp"
#include "pysample/os/procfs.hpp"
#include "pysample/resources/process_meter.hpp"

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;

// The shorter this is, the fewer lines share the growth between two walks.
constexpr auto kResidentCheckGap = 80ms;
constexpr std::uint64_t kLeastResidentChange = 4 << 20;
// Walks take at most 4% of a core while these allocators keep changing, and an eighth of that while
// only other memory does.
constexpr int kGapInWalks = 25;
constexpr int kMostUnchangedWalks = 3;

std::uint64_t take_number(std::string_view& text, int base) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" -")));
  std::uint64_t number = 0;
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number, base).ptr -
                     text.data());
  return number;
}

}  // namespace

BytesByLibrary resident_in(std::string_view smaps,
                           std::span<const collector::Reservation> reservations) {
  std::string headings;
  std::map<os::Address, std::uint64_t> by_caller;
  os::Range range;
  std::uint64_t kib = 0;
  while (!smaps.empty()) {
    std::string_view line = smaps.substr(0, smaps.find('\n'));
    smaps.remove_prefix(std::min(smaps.size(), line.size() + 1));
    if (line.starts_with("Anonymous:")) {
      line.remove_prefix(line.find(':') + 1);
      kib = take_number(line, 10);
    } else if (line.starts_with("VmFlags:")) {
      // A reservation may have been given back, and its addresses used for an ordinary block.
      const auto owner =
          std::ranges::find_if(reservations, [&](const collector::Reservation& reserved) {
            return reserved.start < range.end && range.start < reserved.end;
          });
      if (owner != reservations.end() && line.find(" nr") != std::string_view::npos)
        by_caller[owner->caller] += kib << 10;
    } else if (line.find('-') < line.find(' ')) {
      headings.append(line).push_back('\n');
      range.start = take_number(line, 16);
      range.end = take_number(line, 16);
    }
  }
  BytesByLibrary resident;
  for (const os::Mapping& code : os::parse_code_mappings(headings)) {
    for (const auto& [caller, bytes] : by_caller) {
      if (code.range.contains(caller))
        resident[code.path.substr(code.path.rfind('/') + 1)] += bytes;
    }
  }
  return resident;
}

bool OwnAllocators::is_due(Clock::time_point now) const {
  if (!has_reservations_ || now < earliest_walk_) return false;
  const auto [less, more] = std::minmax({resources::resident_bytes_of(pid_).own, private_bytes_});
  return more - less > kLeastResidentChange;
}

BytesByLibrary OwnAllocators::measure(std::span<const collector::Reservation> reservations,
                                      Clock::time_point now) {
  has_reservations_ = !reservations.empty();
  has_inherited_ = has_inherited_ && has_reservations_;
  if (!is_due(now)) return {};
  private_bytes_ = resources::resident_bytes_of(pid_).own;
  const auto start = os::cpu_time_of_this_thread();
  BytesByLibrary resident = resident_in(os::read_proc(pid_, "smaps").value_or(""), reservations);
  if (std::exchange(has_inherited_, false)) inherited_ = resident;
  for (auto& [library, bytes] : resident) bytes -= std::min(bytes, inherited_[library]);
  const bool is_same = resident == measured_;
  quiet_walks_ = is_same ? std::min(quiet_walks_ + 1, kMostUnchangedWalks) : 0;
  earliest_walk_ = now + (os::cpu_time_of_this_thread() - start) * (kGapInWalks << quiet_walks_);
  measured_ = resident;
  return is_same ? BytesByLibrary() : resident;
}

Clock::time_point OwnAllocators::next_check(Clock::time_point now) const {
  return has_reservations_ ? next_multiple(std::max(now, earliest_walk_), kResidentCheckGap)
                           : Clock::time_point::max();
}

}  // namespace pysample::meters
