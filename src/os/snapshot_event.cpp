#include "pysample/os/snapshot_event.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "pysample/os/descriptor_budget.hpp"
#include "pysample/os/wakeups.hpp"

namespace pysample::os {
namespace {

using namespace std::chrono_literals;

// The timer repeats while the thread is in the kernel. With a much shorter period, the interrupts
// would leave a thread in a virtual machine no time to get out.
constexpr std::chrono::nanoseconds kPeriod = 25us;
// A record's size is a 16-bit number, so one ring of this size holds the largest.
constexpr std::size_t kRingBytes = std::size_t{64} << 10;
constexpr std::uint32_t kStackBytes = 60 << 10;

std::size_t page_size() {
  static const auto size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return size;
}
std::size_t mapping_size() { return page_size() + kRingBytes; }

FileDescriptor open_event(pid_t tid) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.sample_period = kPeriod.count();
  attributes.sample_type = PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kArchitecture.perf_register_mask;
  attributes.sample_stack_user = kStackBytes;
  attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.wakeup_events = 1;
  FileDescriptor event(
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, tid, -1, -1, 0)));
  // The oldest kernels in use lack PERF_FLAG_FD_CLOEXEC.
  ::fcntl(event.get(), F_SETFD, FD_CLOEXEC);
  return event;
}

// The records that the kernel has written, from a position on.
class RingReader {
 public:
  RingReader(const void* mapping, std::uint64_t position)
      : ring_(static_cast<const std::byte*>(mapping) + page_size()), position_(position) {}

  void peek(void* target, std::size_t size) const {
    const std::size_t start = position_ % kRingBytes;
    const std::size_t first = std::min(size, kRingBytes - start);
    std::memcpy(target, ring_ + start, first);
    std::memcpy(static_cast<std::byte*>(target) + first, ring_, size - first);
  }
  void skip(std::size_t size) { position_ += size; }
  template <typename T>
  T next() {
    T value;
    peek(&value, sizeof value);
    skip(sizeof value);
    return value;
  }

 private:
  const std::byte* ring_;
  std::uint64_t position_;
};

// A perf sample holds, in order: the core, the ABI, the registers, the size of the stack buffer,
// the stack buffer, and the number of bytes that are filled in the buffer.
bool read_sample(RingReader reader, Snapshot& snapshot) {
  snapshot.core = reader.next<std::array<std::uint32_t, 2>>().front();
  if (reader.next<std::uint64_t>() != PERF_SAMPLE_REGS_ABI_64) return false;
  std::array<std::uint64_t, 64> values{};
  for (int index = 0; index < std::popcount(kArchitecture.perf_register_mask); ++index)
    values[index] = reader.next<std::uint64_t>();
  snapshot.registers = registers_from_perf(values);
  const auto buffer_size = reader.next<std::uint64_t>();
  if (buffer_size == 0) return false;
  RingReader after_buffer = reader;
  after_buffer.skip(buffer_size);
  snapshot.stack.resize(std::min<std::uint64_t>(after_buffer.next<std::uint64_t>(), kStackBytes));
  if (!snapshot.stack.empty()) reader.peek(snapshot.stack.data(), snapshot.stack.size());
  snapshot.is_stack_cut = snapshot.stack.size() == buffer_size;
  return true;
}

}  // namespace

FileDescriptor open_first_perf_event() { return open_event(0); }

std::unique_ptr<SnapshotEvent> SnapshotEvent::open(pid_t tid) {
  FileDescriptor event = open_event(tid);
  if (!can_borrow(event) || ::fcntl(event.get(), F_SETSIG, kWakeSignal) != 0 ||
      ::fcntl(event.get(), F_SETFL, O_ASYNC) != 0) {
    return nullptr;
  }
  void* mapping =
      ::mmap(nullptr, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  return std::unique_ptr<SnapshotEvent>(new SnapshotEvent(std::move(event), mapping));
}

SnapshotEvent::SnapshotEvent(FileDescriptor descriptor, void* mapping)
    : descriptor_(std::move(descriptor)), mapping_(mapping), period_(kPeriod) {}

SnapshotEvent::~SnapshotEvent() { ::munmap(mapping_, mapping_size()); }

bool SnapshotEvent::is_cheap_to_keep() const { return can_keep(descriptor_); }

void SnapshotEvent::request(pid_t listener) {
  ::ioctl(descriptor_.get(), PERF_EVENT_IOC_RESET, 0);
  enable(kPeriod, listener);
}

void SnapshotEvent::request_after(std::chrono::nanoseconds delay, pid_t listener) {
  enable(std::max(delay, kPeriod), listener);
}

void SnapshotEvent::enable(std::chrono::nanoseconds period, pid_t listener) {
  if (std::exchange(listener_, listener) != listener) {
    const f_owner_ex owner{F_OWNER_TID, listener};
    ::fcntl(descriptor_.get(), F_SETOWN_EX, &owner);
  }
  if (std::exchange(period_, period) != period) {
    const auto nanoseconds = static_cast<std::uint64_t>(period.count());
    ::ioctl(descriptor_.get(), PERF_EVENT_IOC_PERIOD, &nanoseconds);
  }
  // Each refresh allows one more sample before the event disables itself. The allowances add up, so
  // an event whose last allowance is unused is only enabled again.
  if (std::exchange(has_unused_request_, true)) {
    ::ioctl(descriptor_.get(), PERF_EVENT_IOC_ENABLE, 0);
  } else {
    ::ioctl(descriptor_.get(), PERF_EVENT_IOC_REFRESH, 1);
  }
}

bool SnapshotEvent::take(Snapshot& snapshot) {
  auto& control = *static_cast<perf_event_mmap_page*>(mapping_);
  const auto head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  bool has_snapshot = false;
  for (auto position = control.data_tail; position < head;) {
    RingReader reader(mapping_, position);
    const auto header = reader.next<perf_event_header>();
    if (header.type == PERF_RECORD_SAMPLE) {
      has_unused_request_ = false;
      has_snapshot = read_sample(reader, snapshot);
    }
    position += header.size;
  }
  std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
  return has_snapshot;
}

std::chrono::nanoseconds SnapshotEvent::time_run() const {
  std::uint64_t count = 0;
  return ::read(descriptor_.get(), &count, sizeof count) > 0 ? std::chrono::nanoseconds(count)
                                                             : 0ns;
}

void SnapshotEvent::cancel() {
  if (!has_unused_request_) return;
  ::ioctl(descriptor_.get(), PERF_EVENT_IOC_DISABLE, 0);
  Snapshot too_late;
  take(too_late);
}

}  // namespace pysample::os
