#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "pysample/os/cores.hpp"
#include "pysample/os/thread_probe.hpp"
#include "pysample/os/tracer.hpp"
#include "stack_copier.hpp"
#include "stop_proof.hpp"

namespace pysample::capture {

// A thread of pysample that reads the program's threads. While it runs on a core, the program's
// thread there stands still, which no system call notices. The capture thread is one station, and
// each core on which the program runs gets another one, which is pinned there.
class Station {
 public:
  // A stop needs the core for longer than a look, so each has stations of its own.
  enum class Task : std::uint8_t { Looks, Stops };
  // What has woken the station, if that concerns one thread of the program.
  struct Event {
    pid_t alarm_of = 0;
    os::StoppedThread* stop = nullptr;
  };
  // A process that has samples under way.
  class Client {
   public:
    virtual ~Client() = default;
    // Goes on with those that are this station's. It must enlist again for any that still are.
    virtual void serve(Station& station, const Event& event) = 0;
  };

  Station(const Options& options, bool is_pinned)
      : copier(options), own_child_(options.own_child), is_pinned_(is_pinned) {}
  virtual ~Station() = default;

  // Any thread may call these.
  void enlist(std::shared_ptr<Client> client, Clock::time_point deadline);
  bool has_clients();
  void wake() const;
  [[nodiscard]] pid_t thread_id() const { return thread_id_; }  // 0 while it has no thread.
  [[nodiscard]] bool awaits_stop() const { return awaits_stop_; }

  // The rest is for the station's own thread.
  void begin(Task task);
  [[nodiscard]] bool is_pinned() const { return is_pinned_; }
  // Pins the thread to `core`, or frees it again. False if the kernel refuses.
  bool move_to(std::optional<unsigned> core);
  // Sleeps until something happens, but not beyond `latest`, and serves the clients. It always
  // hears of a stop that it awaits, and with `hears_children` also of the end of a child.
  os::Wake sleep_and_serve(Clock::time_point latest, bool hears_children = false);
  // Whether the thread should end, which makes the kernel release a thread that it has seized.
  [[nodiscard]] bool must_end() const { return tracer_ && tracer_->has_withdrawn(); }
  void end() { thread_id_ = 0; }
  // Call this once the thread has ended.
  void clean_up();

  os::Tracer::Request request_stop(pid_t tid, const std::function<bool()>& is_still_safe);
  // Tests replace these two.
  [[nodiscard]] virtual unsigned present_core() const { return os::own_core(); }
  // See wait_of_one_wakeup.
  virtual std::optional<std::chrono::nanoseconds> wait_for_core();

  StackCopier copier;
  CheckTimer check_timer;

 private:
  void serve(const Event& event);
  void collect_stops();
  std::optional<os::Schedule> own_schedule();

  const pid_t own_child_;
  bool is_pinned_;
  std::atomic<pid_t> thread_id_ = 0;
  std::atomic<bool> awaits_stop_ = false;

  std::mutex mutex_;  // Guards the next two.
  std::vector<std::shared_ptr<Client>> clients_;
  Clock::time_point deadline_ = Clock::time_point::max();

  std::vector<std::shared_ptr<Client>> served_;
  std::optional<os::ThreadProbe> own_probe_;
  bool takes_alarms_ = false;
  // A reading since the last sleep can serve a snapshot as the one before the next.
  std::optional<os::Schedule> before_sleep_, since_waking_;
  std::optional<os::Tracer> tracer_;  // From the first stop on.
};

}  // namespace pysample::capture
