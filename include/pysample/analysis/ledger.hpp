// Where a job's wall time went. Each moment of each rank is booked once, to the line at which the
// rank was, the line that it waited for, and the resource that held it up.
#pragma once

#include <memory>

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

enum class Resource : std::uint8_t {
  Work,
  Timer,    // A sleep that the code asks for.
  Gpu,      // A wait for the rank's own GPU.
  Events,   // An event loop has nothing to do.
  Child,    // A wait for a program that does not compute here, such as ssh.
  Workers,  // A master or a launcher waits for its workers, as it should.
  Setup,    // The interpreter's start and end, and start-up without a core.
  Startup,  // Imports and MPI_Init.
  // From here on, the time is lost.
  Hang,  // The last wait of a job that is stuck.
  Pace,  // A wait for a rank that runs the same code, and is not clearly slower at it.
  Core,
  Io,
  OtherEnd,     // A read of a pipe or a connection sleeps.
  BlockedLoop,  // A call blocks, and holds up an event loop.
  Pickling,
  Transfer,
  Gil,
  Lock,
  Input,     // A stage of a pipeline waits for a slower one.
  LateWork,  // A rank or a worker waits for another that has more to do.
  Turns,     // The ranks do the same work one after the other.
  UnknownMpi,
  UnknownSleep,
};
inline constexpr std::size_t kResourceCount = static_cast<std::size_t>(Resource::UnknownSleep) + 1;

inline bool is_loss(Resource resource) { return resource >= Resource::Hang; }
inline bool is_startup(Resource resource) {
  return resource == Resource::Setup || resource == Resource::Startup;
}

using LineId = std::uint32_t;  // An index in `Ledger::lines`.
inline constexpr LineId kNoLine = UINT32_MAX;

struct LedgerRow {
  std::uint32_t rank = 0;  // A place in `Ledger::ranks`.
  LineId wait = kNoLine;   // It is kNoLine if the rank spent the time at the cause itself.
  LineId cause = 0;
  Resource resource = Resource::Work;
  double seconds = 0;
  double inferred = 0;        // The part in which it is not certain whom the rank waited for.
  bool is_passed_on = false;  // The rank mostly waited for one that was waiting itself.
};

struct LedgerLine {
  Site site;  // With the callee and the caller that take most of the line's time.
  // Whether its function is a module, or has a wait beneath it. Such a function drives the program,
  // so each of its lines is a cause of its own.
  bool drives = false;
};

struct Ledger {
  // Jobs that wait for each other share their lines. Each MPI call at a line has an entry of its
  // own.
  std::shared_ptr<const std::vector<LedgerLine>> lines;
  std::vector<std::optional<std::uint32_t>> ranks;  // The numbers, in the order of `Job::ranks`.
  std::vector<LedgerRow> rows;                      // Those of a rank add up to its wall time.
  // By line and rank: for how long the line was on the way to a wait of another rank.
  std::map<std::pair<LineId, std::uint32_t>, double> delays;

  [[nodiscard]] const Site& site(LineId line) const { return (*lines)[line].site; }
  [[nodiscard]] double seconds(bool (*is_wanted)(Resource)) const {
    double sum = 0;
    for (const LedgerRow& row : rows) sum += is_wanted(row.resource) ? row.seconds : 0;
    return sum;
  }
  [[nodiscard]] double after_startup() const {
    return seconds([](Resource resource) { return !is_startup(resource); });
  }
};

}  // namespace pysample::analysis
