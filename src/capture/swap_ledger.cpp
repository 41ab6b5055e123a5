#include "swap_ledger.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "hash.hpp"

namespace pysample::capture {
namespace {

// A large program has a few thousand places that samples meet.
constexpr std::size_t kMaxAccounts = 20'000;

// Each line of the stack but the `shared` outermost ones, and the innermost instruction, which
// tells the calls within one line apart.
void list_places(const cpython::PythonStack& stack, std::size_t shared,
                 std::vector<std::uint64_t>& places) {
  places.clear();
  for (const auto& frame : std::span(stack.frames).first(stack.frames.size() - shared))
    places.push_back(Hash().mix(frame.function, frame.line).value());
  places.push_back(hash_of_instruction(stack));
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
}

}  // namespace

// By chance, the balance of n swaps has a standard deviation of the square root of n. Twice that,
// and two samples for rare places, lets nearly all fair swaps pass. A place that only ever loses
// thus loses 7 samples. A place that keeps meeting its limit does not lose by chance, so each
// refusal lowers the limit, and the swaps that arrive there then pay back what it has lost.
bool SwapLedger::Account::can_lose_one() const {
  const double limit = 2 + 2 * std::sqrt(static_cast<double>(swaps + 1));
  return static_cast<double>(lost + 1) <= std::max(limit - static_cast<double>(refusals) / 2, 2.0);
}

bool SwapLedger::try_swap(const cpython::PythonStack& from, const cpython::PythonStack& to) {
  const auto first_difference =
      std::mismatch(from.frames.rbegin(), from.frames.rend(), to.frames.rbegin(), to.frames.rend());
  const auto shared = static_cast<std::size_t>(first_difference.first - from.frames.rbegin());
  list_places(from, shared, left_);
  list_places(to, shared, reached_);
  if (accounts_.size() > kMaxAccounts) accounts_.clear();

  const auto can_afford = [this](Place place) {
    Account& account = accounts_[place];
    if (std::ranges::binary_search(reached_, place) || account.can_lose_one()) return true;
    ++account.refusals;
    return false;
  };
  if (!std::ranges::all_of(left_, can_afford)) return false;
  const auto enter = [this](const auto& places, const auto& others, int loss) {
    for (const Place place : places) {
      if (std::ranges::binary_search(others, place)) continue;
      Account& account = accounts_[place];
      account.lost += loss;
      ++account.swaps;
    }
  };
  enter(left_, reached_, 1);
  enter(reached_, left_, -1);
  return true;
}

}  // namespace pysample::capture
