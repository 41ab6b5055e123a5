#include "gpu_watch.hpp"

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <utility>

#include "pysample/os/procfs.hpp"
#include "pysample/resources/gpus.hpp"

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 200ms;
// After the first few rounds, the processes' descriptors are searched for GPUs only this often.
constexpr int kSearchEvery = 5;
// Bounds the destructor's wait for the polling thread, which may hang in the driver.
constexpr auto kCloseTimeout = 100ms;

}  // namespace

struct GpuWatch::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  Processes processes;
  std::vector<Batch::GpuReading> readings;
  std::optional<std::string> problem;
  std::atomic<bool> has_news = false;
  bool is_closing = false, has_closed = false;

  // Only the polling thread uses the members below.
  struct Watched {
    resources::OpenGpus open;
    resources::DrmGpus drm;
  };
  std::map<RecordingId, Watched> watched;
  std::unique_ptr<resources::NvidiaGpus> nvidia;

  std::vector<profile::GpuReading> read(Watched& recording, const std::vector<pid_t>& pids,
                                        bool at_once) {
    std::vector<std::string> texts;
    for (const auto& [pid, descriptor] : recording.open.drm)
      texts.push_back(os::read_proc(pid, "fdinfo/" + descriptor).value_or(""));
    auto found = recording.drm.read(texts, Clock::now().time_since_epoch());
    if (!at_once && !recording.open.nvidia) return found;
    if (!nvidia) {
      nvidia = std::make_unique<resources::NvidiaGpus>();
      nvidia->begin_round();
      std::error_code unknown;
      const bool may_use_another =
          !recording.open.nvidia && std::filesystem::exists("/dev/dri/renderD128", unknown);
      const std::scoped_lock lock(mutex);
      if (!nvidia->problem().empty() && !may_use_another) problem = nvidia->problem();
      has_news = true;
    }
    std::ranges::move(nvidia->read(pids), std::back_inserter(found));
    return found;
  }

  void poll(const Processes& now, bool searches, bool at_once) {
    if (nvidia) nvidia->begin_round();
    for (const auto& [id, pids] : now) {
      Watched& recording = watched[id];
      if (searches) recording.open = resources::find_open_gpus(pids);
      auto found = read(recording, pids, at_once);
      const std::scoped_lock lock(mutex);
      for (auto& reading : found) readings.push_back({0, id, std::move(reading)});
      has_news = has_news || !found.empty();
    }
  }

  void run(bool at_once) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return is_closing || !processes.empty(); });
    for (int round = 0; !is_closing; ++round) {
      const Processes now = processes;
      lock.unlock();
      poll(now, round % kSearchEvery == 0 || round < kSearchEvery, at_once);
      lock.lock();
      changed.wait_for(lock, kInterval, [this] { return is_closing; });
    }
    lock.unlock();
    nvidia.reset();
    lock.lock();
    has_closed = true;
    changed.notify_all();
  }
};

GpuWatch::GpuWatch(bool at_once)
    : shared_(std::make_shared<Shared>()),
      thread_([shared = shared_, at_once] { shared->run(at_once); }) {}

GpuWatch::~GpuWatch() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_closing = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, kCloseTimeout, [this] { return shared_->has_closed; });
  thread_.detach();
}

void GpuWatch::set_processes(Processes processes) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->processes = std::move(processes);
  shared_->changed.notify_all();
}

std::optional<std::string> GpuWatch::collect(Batch& batch, TickNumber tick) {
  if (!shared_->has_news) return std::nullopt;
  const std::scoped_lock lock(shared_->mutex);
  shared_->has_news = false;
  for (Batch::GpuReading& reading : std::exchange(shared_->readings, {}))
    batch.gpu_readings.emplace_back(std::move(reading)).tick = tick;
  return std::exchange(shared_->problem, std::nullopt);
}

}  // namespace pysample::meters
