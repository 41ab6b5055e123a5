#pragma once

#include <utility>

#include "frames/frame_roles.hpp"
#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

// The lines that the bytes of one direction, read or written, most likely belong to. The counters
// are read less often than the stacks, so several lines can fall between two readings.
class IoLines {
 public:
  enum class Direction : std::uint8_t { Read, Write };
  explicit IoLines(Direction direction) : direction_(direction) {}

  void note(const StackTraits& traits, const Site& site) {
    const std::string& name = site.call.empty() ? site.callee : site.call;
    const bool reads = holds_any(name, {"read", "load", "getitem", "fromfile", "recv"});
    const bool writes =
        holds_any(name, {"write", "save", "dump", "setitem", "tofile", ".to_", "send"});
    const bool is_of_other_direction = reads != writes && reads != (direction_ == Direction::Read);
    const bool opens_or_closes = holds_any(name, {"File.__", "open", "close"});
    const bool is_unlikely = traits.in_file_upkeep || opens_or_closes || is_of_other_direction;
    (is_unlikely ? unlikely_ : likely_).push_back(traits.site);
  }

  // One entry for each sample since the last call. If none of those is likely to have moved the
  // bytes, they go to the last line that was.
  std::vector<SiteId> take() {
    std::vector<SiteId> sites = std::exchange(likely_, {});
    if (!sites.empty()) {
      last_likely_ = sites.back();
    } else if (!unlikely_.empty()) {
      sites = last_likely_ ? std::vector{*last_likely_} : unlikely_;
    }
    unlikely_.clear();
    return sites;
  }

 private:
  Direction direction_;
  std::vector<SiteId> likely_, unlikely_;
  std::optional<SiteId> last_likely_;
};

}  // namespace pysample::analysis
