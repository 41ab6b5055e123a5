#include "pysample/meters/meters.hpp"

#include "catch.hpp"
#include "pysample/capture/target.hpp"
#include "usage_watch.hpp"

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;

// The kernel gives out no id as large as this.
constexpr pid_t kReaped = 1 << 23;

// A child that was reaped before the meters' thread could read it.
struct ReapedChild {
  ReapedChild() {
    auto space = std::make_unique<os::LiveAddressSpace>(kReaped);
    auto modules = std::make_unique<native::ModuleMap>(*space);
    // Clang 14 cannot make an aggregate with make_unique.
    // NOLINTNEXTLINE(modernize-make-shared)
    target.reset(new Target{kReaped, kReaped, std::move(space), std::move(modules), {}, {}});
  }

  // It is found with 1 s of CPU time, and seen once more with 1.5 s. Gives its last reading.
  profile::Usage meter(std::uint64_t start_ticks) {
    Meters meters({.gpus = capture::Options::Gpus::Never}, ledger);
    const auto meter =
        meters.meter_for({target, {.user_time = 1s, .start_ticks = start_ticks}, 0, 0});
    meter->note({.threads = {{0, kReaped, {.on_cpu = 1s}, false}}});
    meter->note({.threads = {{0, kReaped, {.on_cpu = 1500ms}, true}}, .is_last = true});
    meters.finish();
    Batch batch;
    meters.collect(batch, 0);
    CHECK(batch.ended_processes == std::vector<const Target*>{target.get()});
    return std::get<profile::Usage>(batch.readings.back().value);
  }

  ChildLedger ledger;
  std::shared_ptr<Target> target;
};

TEST_CASE_METHOD(ReapedChild, "A new child that was never read has the CPU time of its threads") {
  CHECK(meter(UINT64_MAX).cpu_seconds() == 1.5);
  ledger.add_reaped(0, 2s);
  CHECK(ledger.missed(0) == 500ms);
}

TEST_CASE_METHOD(ReapedChild, "An older child that was never read counts from when it was found") {
  CHECK(meter(0).cpu_seconds() == 0.5);
  ledger.add_reaped(0, 1500ms);
  CHECK(ledger.missed(0) == 0s);
}

TEST_CASE_METHOD(ReapedChild, "A child that ends after a walk does not get back what it freed") {
  const auto after_freeing = [](const std::vector<pid_t>& pids) {
    return std::vector<std::optional<resources::PageShares>>(
        pids.size(), resources::PageShares{.all_private = 20});
  };
  SharedUsage shared{ledger};
  shared.recordings.emplace(0, SharedUsage::Recording{resources::SharedPages(true, after_freeing)});
  const Sighting sighting{.time = Clock::time_point(1h)};
  const Subject subject{target, {.resident_kib = 200}};
  UsageWatch child(subject, shared, sighting);

  resources::SharedPages& pages = shared.recordings.at(0).pages;
  const profile::Usage parent;
  pages.add(&parent, 1, parent, resources::SharedPages::Origin::Exec, sighting.time);
  REQUIRE(pages.update(&parent, parent, sighting.time));

  Batch batch;
  child.update(sighting, true, batch);
  CHECK(std::get<profile::Usage>(batch.readings.at(0).value)[profile::Counter::ResidentKiB] == 20);
}

}  // namespace
}  // namespace pysample::meters
