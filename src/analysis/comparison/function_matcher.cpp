#include "pysample/analysis/function_matcher.hpp"

#include <algorithm>
#include <set>

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {
namespace {

using profile::Frame;
using profile::FrameId;
using profile::FrameKind;
using profile::StackId;

// Files that agree in more parts than this are told apart only by their whole paths.
constexpr int kMostParts = 8;

// The last `parts` parts of a path, or the whole path if it has no more. The name __init__.py says
// nothing, so it does not count as a part.
std::string_view tail_of(std::string_view path, int parts) {
  if (parts > kMostParts) return path;
  if (path.ends_with("/__init__.py")) ++parts;
  std::size_t slash = path.size();
  for (; parts > 0 && slash != 0 && slash != std::string_view::npos; --parts)
    slash = path.rfind('/', slash - 1);
  return parts > 0 ? path : path.substr(slash + 1);
}

std::optional<std::string> script_of(const CallTree& tree) {
  const std::vector<Weight> totals = tree.totals();
  StackId best = profile::kEmptyStack;
  for (StackId node = 1; node < tree.size(); ++node) {
    const bool is_script = tree.frame(node).name == "<module>" && is_user_code(tree.frame(node));
    if (is_script && (best == profile::kEmptyStack || totals[node].seconds > totals[best].seconds))
      best = node;
  }
  return best == profile::kEmptyStack ? std::nullopt : std::optional(tree.frame(best).file);
}

std::string bare(const std::string& name) { return name.substr(name.rfind('.') + 1); }

// cProfile and older Pythons leave the class out of a method's name.
bool may_be_same(const Frame& a, const Frame& b) {
  return a.name == b.name ||
         (a.first_line == b.first_line && (a.name == bare(b.name) || b.name == bare(a.name)));
}

// Tells a function from others of the same name, by its first line. Lambdas and comprehensions get
// no line, because they are too alike to be matched one by one.
std::pair<std::int64_t, std::string> line_and_name(const Frame& frame) {
  const bool has_line = frame.kind == FrameKind::Python && !frame.name.ends_with('>');
  return {has_line ? frame.first_line : 0, frame.name};
}

}  // namespace

// Paths pair up by their longest common ending.
std::map<std::string, std::size_t> FunctionMatcher::match_files(const CallTree& tree) {
  std::set<std::string> unmatched;
  for (const Frame& frame : tree.stacks().frames) {
    if (frame.kind == FrameKind::Python) unmatched.insert(frame.file);
  }
  std::map<std::string, std::size_t> numbers;
  std::vector<bool> is_taken(files_.size());
  const auto pair_up = [&](const std::string& file, std::size_t number) {
    is_taken[numbers[file] = number] = true;
  };
  for (int parts = kMostParts + 1; parts > 0; --parts) {
    std::map<std::string_view, std::size_t> free;
    for (std::size_t number = 0; number < files_.size(); ++number) {
      if (!is_taken[number]) free.emplace(tail_of(files_[number], parts), number);
    }
    std::erase_if(unmatched, [&](const std::string& file) {
      const auto found = free.extract(tail_of(file, parts));
      if (found) pair_up(file, found.mapped());
      return !found.empty();
    });
  }
  // The script that was run is one file, even if it has been copied under another name.
  const auto script = script_of(tree);
  if (script && script_ && !is_taken[*script_] && unmatched.erase(*script) > 0)
    pair_up(*script, *script_);
  for (const std::string& file : unmatched) {
    numbers[file] = files_.size();
    files_.push_back(file);
  }
  if (script) script_ = numbers.at(*script);
  return numbers;
}

// Functions of the same name are paired in their order if both runs have as many of them, and
// otherwise by the nearest line.
std::vector<FrameId> FunctionMatcher::match_family(const std::vector<Frame>& members,
                                                   std::vector<FrameId>& known) {
  std::ranges::sort(known, {}, [this](FrameId id) { return line_and_name(functions_[id]); });
  std::vector<std::tuple<std::int64_t, std::size_t, FrameId>> pairs;
  for (std::int64_t now = 0; now < std::ssize(members); ++now) {
    for (std::int64_t then = 0; then < std::ssize(known); ++then) {
      const Frame& earlier = functions_[known[then]];
      if (!may_be_same(members[now], earlier)) continue;
      const std::int64_t lines = line_and_name(members[now]).first - line_and_name(earlier).first;
      pairs.emplace_back(std::abs(members.size() == known.size() ? now - then : lines), now,
                         known[then]);
    }
  }
  std::ranges::sort(pairs);
  std::map<std::size_t, FrameId> matches;
  std::set<FrameId> taken;
  for (const auto& [distance, member, id] : pairs) {
    if (!matches.contains(member) && taken.insert(id).second) matches[member] = id;
  }
  std::vector<FrameId> ids;
  for (std::size_t member = 0; member < members.size(); ++member) {
    const auto [match, is_new] = matches.try_emplace(member, functions_.size());
    if (is_new) {
      known.push_back(match->second);
      functions_.emplace_back();
    }
    Frame& shown = functions_[ids.emplace_back(match->second)] = members[member];
    shown.line = shown.first_line;
  }
  return ids;
}

std::vector<FrameId> FunctionMatcher::add_run(const CallTree& tree) {
  const std::map<std::string, std::size_t> files = match_files(tree);
  const std::vector<Frame>& frames = tree.stacks().frames;
  std::map<Family, std::map<std::pair<std::int64_t, std::string>, std::vector<FrameId>>> families;
  for (FrameId id = 0; id < frames.size(); ++id) {
    const Frame& frame = frames[id];
    Family family{frame.kind, "", frame.name};
    if (frame.kind == FrameKind::Python)
      family = {frame.kind, std::to_string(files.at(frame.file)), bare(frame.name)};
    // A library's name may hold its version or a hash.
    if (frame.kind == FrameKind::Native)
      std::get<1>(family) = frame.library.substr(0, frame.library.find_first_of(".-"));
    families[family][line_and_name(frame)].push_back(id);
  }
  std::vector<FrameId> function_of(frames.size());
  for (const auto& [family, functions] : families) {
    std::vector<Frame> members;
    for (const auto& [key, ids] : functions) members.push_back(frames[ids.front()]);
    const std::vector<FrameId> matched = match_family(members, families_[family]);
    auto match = matched.begin();
    for (const auto& [key, ids] : functions) {
      for (const FrameId id : ids) function_of[id] = *match;
      ++match;
    }
  }
  return function_of;
}

}  // namespace pysample::analysis
