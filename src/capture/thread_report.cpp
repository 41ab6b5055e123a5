#include "thread_report.hpp"

#include <bit>

namespace pysample::capture {
namespace {

constexpr std::chrono::seconds kNameInterval{1};

}  // namespace

void ThreadReport::push(Update::Kind kind, Moment moment, const RawStack& stack) {
  process_.batch.updates.push_back({kind, moment.state, moment.tick, ids_.key, stack});
}

void ThreadReport::push_whole(StackCopier& copier, Moment moment,
                              const std::optional<os::SystemCall>& call) {
  push(Update::Kind::Stack, moment, copier.append_to(process_.batch, call));
  process_.glimpses.learn(copier.python(), copier.native());
}

void ThreadReport::add(StackCopier& copier, Moment moment,
                       const std::optional<os::SystemCall>& call) {
  release();
  push_whole(copier, moment, call);
  add_name_and_tasks(copier, moment.tick);
}

bool ThreadReport::is_at_glimpse(const StackCopier& copier) const {
  return held_ && held_->place == copier.last_copy().place();
}

bool ThreadReport::hold(const StackCopier& copier, Moment moment, bool may_swap) {
  const bool is_same = is_at_glimpse(copier);
  release_earlier();
  if (held_ && is_same) {
    held_->latest = moment;
    add_state(moment);
  } else {
    // Ranks are compared at the same moments, so a call of MPI must keep its own.
    if (held_ && may_swap && held_->first.tick + 1 == moment.tick &&
        glimpse_.copy.mpi_call.empty() && prepared_.copy.mpi_call.empty()) {
      earlier_ = held_;
      std::swap(earlier_glimpse_, glimpse_);
    } else {
      release();
    }
    held_ = {moment, moment, process_.tick_time, copier.last_copy().place()};
    std::swap(glimpse_, prepared_);
  }
  add_name_and_tasks(copier, moment.tick);
  return is_same;
}

bool ThreadReport::complete(StackCopier& copier, bool may_swap) {
  if (!held_) return false;
  Moment moment = held_->first;
  if (!is_at_glimpse(copier)) {
    if (!may_swap || !process_.swaps.try_swap(glimpse_.copy.python, copier.python())) return false;
    // A swap is fair for the latest look only. The looks before it found that the thread stayed.
    moment = held_->latest;
    if (moment.tick != held_->first.tick) release();
  }
  if (earlier_ && may_swap &&
      process_.swaps.try_swap(earlier_glimpse_.copy.python, copier.python())) {
    push_whole(copier, earlier_->first, std::nullopt);
    earlier_.reset();
  }
  release_earlier();
  held_.reset();
  push_whole(copier, moment, std::nullopt);
  return true;
}

void ThreadReport::release_earlier() {
  if (const auto held = std::exchange(earlier_, std::nullopt))
    push(Update::Kind::Stack, held->first,
         process_.glimpses.append(earlier_glimpse_, process_.batch));
}

void ThreadReport::release() {
  release_earlier();
  if (const auto held = std::exchange(held_, std::nullopt))
    push(Update::Kind::Stack, held->first, process_.glimpses.append(glimpse_, process_.batch));
}

std::optional<std::pair<TickNumber, Clock::time_point>> ThreadReport::held_since() const {
  const auto& held = earlier_ ? earlier_ : held_;
  return held ? std::optional(std::pair(held->first.tick, held->since)) : std::nullopt;
}

void ThreadReport::add_unreadable(Moment moment) {
  release();
  push(Update::Kind::Stack, moment, {.unreadable = true});
}

void ThreadReport::add_end(Moment moment) {
  release();
  add_asyncio_tasks({}, moment.tick);
  push(Update::Kind::End, moment);
}

void ThreadReport::add_progress(const StackCopier& copier, TickNumber tick) {
  const NamedTasks::Stack& names = copier.last_copy().named_tasks;
  const bool has_progress = !copier.loops().empty() || !names.empty();
  if (!std::exchange(had_progress_, has_progress) && !has_progress) return;
  Batch& batch = process_.batch;
  const Slice tasks{static_cast<std::uint32_t>(batch.tasks.size()),
                    static_cast<std::uint32_t>(names.size())};
  for (std::size_t depth = 0; depth < names.size(); ++depth)
    batch.tasks.push_back({names[depth], copier.task_numbers()[depth]});
  batch.progress.push_back({tick, ids_.key, append(batch.loops, copier.loops()), tasks});
}

void ThreadReport::add_name_and_tasks(const StackCopier& copier, TickNumber tick) {
  add_progress(copier, tick);
  if (process_.options.asyncio) add_asyncio_tasks(copier.asyncio_tasks(), tick);
  // Threads are mostly named as they start, so the name is also read at looks 1, 2, 4, 8, etc.
  if (std::has_single_bit(++looks_) || process_.tick_time - named_at_ > kNameInterval) {
    named_at_ = process_.tick_time;
    add_name(copier.python());
  }
}

void ThreadReport::add_name(const cpython::PythonStack& python) {
  std::string name = "MainThread";
  if (ids_.tid != process_.target.pid) {
    name = process_.target.python.thread_name(control_.memory(), ids_.tid_inside, python);
    has_python_name_ = has_python_name_ || !name.empty();
    if (!has_python_name_) name = control_.kernel_name();
  }
  if (name.empty() || name == name_) return;
  name_ = name;
  process_.batch.thread_names.emplace_back(ids_.key, std::move(name));
}

void ThreadReport::add_asyncio_tasks(std::span<const cpython::AsyncioTask> tasks, TickNumber tick) {
  Batch::NewThread next{process_.next_thread_key, &process_.target, ids_.tid};
  asyncio_tasks_.update(tasks, tick, next, process_.batch);
  process_.next_thread_key = next.key;
}

}  // namespace pysample::capture
