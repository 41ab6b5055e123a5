#include "pysample/os/address_space.hpp"

#include <sys/resource.h>

#include <future>

#include "catch.hpp"

using namespace pysample::os;

namespace {

// While it lives, this process can open no descriptor.
class NoDescriptors {
 public:
  NoDescriptors() {
    ::getrlimit(RLIMIT_NOFILE, &usual_);
    const rlimit none{0, usual_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &none);
  }
  NoDescriptors(const NoDescriptors&) = delete;
  NoDescriptors& operator=(const NoDescriptors&) = delete;
  ~NoDescriptors() { ::setrlimit(RLIMIT_NOFILE, &usual_); }

 private:
  rlimit usual_{};
};

// Returns once the worker is in a task that hangs until the returned promise is destroyed.
std::promise<void> block(BackgroundWorker& worker) {
  std::promise<void> release;
  const auto started = std::make_shared<std::promise<void>>();
  REQUIRE(worker.post([started, released = release.get_future().share()] {
    started->set_value();
    released.wait();
  }));
  started->get_future().wait();
  return release;
}

void wait_for_tasks(BackgroundWorker& worker) { block(worker); }

}  // namespace

TEST_CASE("A process's files are reached also without kept descriptors") {
  std::optional<ProcessFiles> files;
  {
    std::optional<NoDescriptors> shortage;
    if (GENERATE(false, true)) shortage.emplace();
    files.emplace(::getpid());
  }
  CHECK(files->open(files->executable_path()));
  CHECK(files->open_mapped(files->executable_path()));
  CHECK_FALSE(files->open("/dev/null"));
  CHECK_FALSE(files->open("/no/such/file"));
}

TEST_CASE("A task that hangs holds up neither posting nor the worker's end") {
  auto worker = std::make_unique<BackgroundWorker>();
  const auto release = block(*worker);
  const auto runs = std::make_shared<int>(0);
  std::size_t accepted = 0;
  for (std::size_t count = 0; count <= BackgroundWorker::kMaxWaitingTasks; ++count)
    accepted += worker->post([runs] { ++*runs; }) ? 1 : 0;
  CHECK(accepted == BackgroundWorker::kMaxWaitingTasks);
  worker.reset();
  CHECK(runs.use_count() == 1);
  CHECK(*runs == 0);
}

TEST_CASE("A task gets the process's files, unless its address space is gone") {
  BackgroundWorker worker;
  std::vector<std::string> ran;
  LiveAddressSpace space(::getpid(), worker);
  {
    const auto release = block(worker);
    CHECK(
        LiveAddressSpace(::getpid(), worker).post([&](const Files&) { ran.emplace_back("gone"); }));
    CHECK(space.post([&](const Files& files) { ran.push_back(files.executable_path()); }));
  }
  wait_for_tasks(worker);
  CHECK(ran == std::vector{space.files().executable_path()});
}
