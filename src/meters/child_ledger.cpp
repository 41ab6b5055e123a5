#include "pysample/meters/child_ledger.hpp"

#include <algorithm>

#include "pysample/os/procfs.hpp"

namespace pysample::meters {

ChildLedger::Account::Account(ChildLedger& ledger, capture::RecordingId recording, pid_t pid)
    : ledger_(ledger), recording_(recording), pid_(pid) {
  const std::scoped_lock lock(ledger_.mutex_);
  ledger_.books_[recording_].open.insert(pid_);
}

ChildLedger::Account::~Account() {
  const std::scoped_lock lock(ledger_.mutex_);
  Book& book = ledger_.books_[recording_];
  book.open.erase(book.open.find(pid_));
  book.balance -= explained_;
}

void ChildLedger::add_reaped(capture::RecordingId recording, Duration time) {
  const std::scoped_lock lock(mutex_);
  books_[recording].balance += time;
}

ChildLedger::Duration ChildLedger::missed(capture::RecordingId recording) {
  const std::scoped_lock lock(mutex_);
  Book& book = books_[recording];
  // A child that has gone may be in the balance before its account has explained it.
  const auto exists = [](pid_t pid) { return os::cpu_time(pid).has_value(); };
  if (book.balance > book.missed && std::ranges::all_of(book.open, exists))
    book.missed = book.balance;
  return book.missed;
}

}  // namespace pysample::meters
