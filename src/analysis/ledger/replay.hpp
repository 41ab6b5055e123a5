// Plays a run again, with some of its time made shorter or longer.
#pragma once

#include "run.hpp"

namespace pysample::analysis {

struct Scenario {
  // A recording shows that a thread needs another only while it waits for that. How far the other
  // could run ahead of it is not known, so a scenario has to say.
  enum class Coupling : std::uint8_t {
    Loose,   // Any thread can run ahead as far as it likes.
    Likely,  // Ranks meet in the calls that join them, and a pool shares its work out anew.
    Tight,   // The end of each wait is a meeting, and each worker keeps its tasks.
  };

  std::function<double(const State&)> factor;  // How long the state lasts, against the recording.
  Coupling coupling = Coupling::Likely;
  double core_factor = 1;        // The same for all waits for a core, in addition.
  bool reaches_workers = false;  // Workers take on the factor of a main thread that awaits them.
  const Job* job = nullptr;      // If this is set, the factors are for this job alone.
};

// The seconds by which the run's first job would end sooner.
double replay(const JobRun& run, const Scenario& scenario);

}  // namespace pysample::analysis
