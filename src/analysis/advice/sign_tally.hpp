#pragma once

#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

// Notes what the samples of all threads show of each line of the user's.
class SignTally final : public Accumulator {
 public:
  SignTally(Scan& scan, SignsByLine& result) : scan_(scan), result_(result) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override;
  void finish() override;

 private:
  void add(const profile::Sample& sample, Sign sign, double seconds);

  Scan& scan_;
  SignsByLine& result_;
  const SystemTime& system_time_ = scan_.system_time();
  std::vector<LineSigns*> by_site_;  // Into `result_`.
  // The `call` of each thread's latest operation at a line.
  std::map<std::pair<profile::ThreadId, std::uint32_t>, std::uint32_t> latest_calls_;
};

}  // namespace pysample::analysis
