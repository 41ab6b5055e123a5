#include "lineage.hpp"

#include "catch.hpp"

namespace pysample::job {
namespace {

constexpr pid_t kShell = 10, kJob = 20, kNew = 30;

Lineage new_process(pid_t group, pid_t session, pid_t parent_session, bool has_init_as_parent) {
  return {kNew, {.group = group, .session = session}, parent_session, has_init_as_parent};
}

TEST_CASE("A process in another session than its parent's is an orphan, unless it leads it") {
  CHECK(new_process(kJob, kShell, 1, true).is_orphan());
  CHECK(new_process(kJob, kShell, 5, false).is_orphan());
  CHECK_FALSE(new_process(kNew, kNew, kShell, false).may_be_orphan(kJob));
}

TEST_CASE("The next command of a pipeline is in the job's group, and is no orphan") {
  CHECK_FALSE(new_process(kJob, kShell, kShell, false).may_be_orphan(kJob));
}

TEST_CASE("A session's leader beneath init may be an orphan or a service") {
  const Lineage leader = new_process(kNew, kNew, 1, true);
  CHECK(leader.may_be_orphan(kJob));
  CHECK_FALSE(leader.is_orphan());
}

TEST_CASE("Where a container's first process is the shell, the group tells its commands apart") {
  CHECK(new_process(kJob, 1, 1, true).may_be_orphan(kJob));
  CHECK_FALSE(new_process(kNew, 1, 1, true).may_be_orphan(kJob));
}

}  // namespace
}  // namespace pysample::job
