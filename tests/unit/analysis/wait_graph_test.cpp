// Waits whose peers are known. A tick is 10 ms.
#include "catch.hpp"
#include "made_up_job.hpp"

using namespace made_up;

namespace {

using Work = std::vector<std::pair<int, Doing>>;

MpiCall collective(const std::string& function, const std::string& members = "all") {
  return {.function = function, .is_collective = true, .members = members};
}
MpiCall receive_from(std::uint32_t source, std::optional<std::uint32_t> tag = {}) {
  return {.function = "MPI_Recv", .members = "all", .sources = {source}, .tag = tag, .bytes = 8};
}
MpiCall send_to(std::uint32_t destination, std::uint32_t tag) {
  return {.function = "MPI_Send",
          .members = "all",
          .destinations = {destination},
          .tag = tag,
          .bytes = 8};
}

// Plays a job whose ranks work and then make one call in each step. The call ends `transfer` ticks
// after the last rank that it needs has entered its own call of that step.
std::vector<Rank> play(const std::vector<MpiCall>& calls, int steps,
                       const std::function<Work(std::uint32_t rank, int step)>& work,
                       std::size_t transfer = 0) {
  const auto size = static_cast<std::uint32_t>(calls.size());
  std::vector<std::vector<Doing>> ticks(size);
  std::vector<std::vector<int>> begun(size);
  for (int step = 0; step < steps; ++step) {
    std::vector<std::size_t> entries;
    for (std::uint32_t rank = 0; rank < size; ++rank) {
      for (const auto& [count, doing] : work(rank, step))
        ticks[rank].insert(ticks[rank].end(), count, doing);
      begun[rank].resize(entries.emplace_back(ticks[rank].size()), step);
    }
    for (std::uint32_t rank = 0; rank < size; ++rank) {
      const MpiCall& call = calls[rank];
      std::size_t end = entries[rank];
      for (const auto other :
           call.is_collective ? parse_rank_set(call.members, size) : call.sources)
        end = std::max(end, entries[other]);
      ticks[rank].resize(end + transfer, calling(call));
    }
  }
  std::vector<Rank> ranks;
  for (std::uint32_t rank = 0; rank < size; ++rank) {
    begun[rank].resize(ticks[rank].size(), steps);
    ranks.push_back({.threads = [all = ticks[rank]](int tick) { return std::vector{all[tick]}; },
                     .ticks = static_cast<int>(ticks[rank].size()),
                     .counts = MpiCounts(),
                     .calls = [all = begun[rank]](int tick) { return all[tick]; }});
  }
  return ranks;
}

std::vector<MpiCall> chain_of(std::uint32_t size) {
  std::vector<MpiCall> calls(size, {.function = "MPI_Waitall", .members = "all"});
  for (std::uint32_t rank = 0; rank < size; ++rank) {
    if (rank > 0) calls[rank].sources.push_back(rank - 1);
    if (rank + 1 < size) calls[rank].sources.push_back(rank + 1);
    calls[rank].destinations = calls[rank].sources;
  }
  return calls;
}

Rank hanging_in(const Doing& doing, std::optional<MpiCounts> counts = {}) {
  return {.threads = [doing](int) { return std::vector{doing}; },
          .ends_well = false,
          .counts = std::move(counts)};
}

Waits waits_of(const std::vector<Rank>& ranks) { return report_of(ranks).jobs.at(0).waits(); }

const Doing kAsleep = computing("load", 5).while_in(ThreadState::Sleeping);

}  // namespace

TEST_CASE("a delay is blamed on its cause, however many steps later it arrives") {
  const Report report = report_of(play(chain_of(6), 80, [](std::uint32_t rank, int step) {
    return Work{{5, computing("stencil", 10)},
                {rank == 0 && step % 10 == 0 ? 15 : 0, computing("checkpoint", 20)}};
  }));
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{0U});
  CHECK(report.findings[0].site.function == "checkpoint");
  CHECK_FALSE(report.findings[0].is_inferred);
  // Five ranks wait for each of eight checkpoints.
  CHECK(waits_for(report, "checkpoint") == Approx(5 * 8 * 0.15));
  CHECK(waits_for(report, "stencil") == 0);
}

TEST_CASE("a slow end of a chain holds up neighbours that seem to be exchanging") {
  const Report report = report_of(play(chain_of(5), 40, [](std::uint32_t rank, int) {
    return Work{{1, computing("stencil", 10)}, {rank == 4 ? 9 : 0, computing("boundary", 20)}};
  }));
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].ranks == std::vector{4U});
  CHECK(report.findings[0].site.function == "boundary");
  const CallRow row = call_rows(report.jobs, Activity::Mpi).at(0);
  CHECK(row.mpi.wait == Approx(row.seconds));
}

TEST_CASE("the ranks of another communicator are neither blamed nor counted as waiting") {
  const MpiCall low = collective("MPI_Barrier", "0,1"), high = collective("MPI_Barrier", "2,3");
  const Report report = report_of(play({low, low, high, high}, 50, [](std::uint32_t rank, int) {
    if (rank >= 2) return Work{{8, computing("atmosphere", 30)}};
    return Work{{2, computing("ocean", 10)}, {rank == 1 ? 6 : 0, computing("slow", 20)}};
  }));
  REQUIRE(kinds_of(report) == "straggler");
  CHECK(report.findings[0].message.starts_with("Rank 1 keeps 1 rank waiting"));
  CHECK(waits_for(report, "atmosphere") == 0);
}

TEST_CASE("a wait whose end shows no arrival goes to the rank that has ended the others") {
  const Doing waits = calling({.method = "Comm.Barrier", .is_collective = true});
  const Doing ocean = computing("ocean", 10), slow = computing("slow", 20);
  // In every third step, no tick meets rank 1 between two calls of `slow`.
  const Rank waiter =
      repeating({{1, ocean}, {3, waits}, {1, ocean}, {3, waits}, {1, ocean}, {3, waits}});
  const Rank late = repeating({{1, ocean}, {7, slow}, {1, ocean}, {3, slow}});
  const Rank other = repeating({{1, computing("atmosphere", 30)}});
  const Report report = report_of({waiter, late, other, other});
  CHECK(waits_for(report, "atmosphere") < waits_for(report, "slow") / 20);
}

TEST_CASE("a call waits until the last rank has come, and then transfers") {
  const auto work = [](std::uint32_t rank, int) {
    return Work{{2 + static_cast<int>(rank) * 2, computing("solve", 10)}};
  };
  const std::vector<Rank> ranks = play(std::vector(3, collective("MPI_Allreduce")), 20, work, 4);
  const Report report = report_of(ranks);
  const CallRow row = call_rows(report.jobs, Activity::Mpi).at(0);
  CHECK(row.mpi.wait == Approx(20 * (0.04 + 0.02)));
  CHECK(row.seconds - row.mpi.wait == Approx(20 * 3 * 0.04));
  CHECK(row.mpi.is_split_known);
  const Efficiency efficiency = report.jobs[0].efficiency().value_or(Efficiency());
  CHECK(efficiency.load_balance.value().value_or(0) == Approx(4.0 / 6));
  CHECK(efficiency.communication.value().value_or(0) == Approx(0.6));
}

TEST_CASE("a peer without a recording leaves the split unknown") {
  const Report report = report_of({repeating({{1, calling(receive_from(5))}})});
  CHECK_FALSE(call_rows(report.jobs, Activity::Mpi).at(0).mpi.is_split_known);
}

TEST_CASE("a master that takes its workers' results in order has no stragglers") {
  std::vector<Rank> ranks{repeating({{7, calling(receive_from(1))},
                                     {7, calling(receive_from(2))},
                                     {7, calling(receive_from(3))}})};
  ranks.resize(4, repeating({{1, computing("solve", 10)}}));
  CHECK(kinds_of(report_of(ranks)).empty());
}

TEST_CASE("one sample without its peer does not make a rank a master") {
  const Rank late = repeating({{19, computing("solve", 10)}, {1, calling(send_to(1, 0))}});
  const Rank waiting = repeating({{1, in_mpi("MPI_Recv")}, {399, calling(receive_from(0))}});
  const Rank bystander = repeating({{1, computing("plot", 20)}});
  CHECK(waits_for(report_of({late, waiting, bystander}), "solve") > 3.5);
}

TEST_CASE("many calls at one line are not stuck, and neither is a transfer") {
  Rank looping = hanging_in(calling(collective("MPI_Barrier")));
  CHECK(kinds_of(report_of({looping, looping})) == "stuck");
  looping.calls = [](int tick) { return tick / 5; };
  CHECK(kinds_of(report_of({looping, looping})) == "communication");

  const Rank reducing = hanging_in(calling(collective("MPI_Allreduce")));
  CHECK(kinds_of(report_of({reducing, reducing})) == "unexplained");
}

TEST_CASE("a cycle is a deadlock even while other ranks work") {
  const Report report =
      report_of({hanging_in(calling(receive_from(1, 7))), hanging_in(calling(send_to(0, 8))),
                 hanging_in(computing("solve", 10))});
  REQUIRE(kinds_of(report) == "stuck");
  CHECK(report.findings[0].ranks == std::vector{0U, 1U});
  CHECK(report.jobs[0].waits().clauses(1).at(0) ==
        "rank 0 waits in Recv for rank 1, tag 7, at x.py:50");
  CHECK(report.jobs[0].waits().cycle_text() == "0 -> 1 -> 0");
}

TEST_CASE("large receives that follow an Isend are not called a deadlock while their data moves") {
  std::vector<Rank> ranks;
  for (const std::uint32_t source : {1, 0}) {
    MpiCall call = receive_from(source);
    call.bytes = 1'000'000'000;
    ranks.push_back(hanging_in(calling(call)));
  }
  CHECK(waits_of(ranks).verdict() == "If this lasts, it is a deadlock: 0 -> 1 -> 0");
  CHECK(kinds_of(report_of(ranks)) == "unexplained");
}

TEST_CASE("a collective among neighbours is not known to need every rank") {
  const Waits waits = waits_of({hanging_in(calling(collective("MPI_Neighbor_allgather"))),
                                hanging_in(kAsleep), hanging_in(kAsleep)});
  CHECK(waits.waits.at(0).is_inferred);
}

TEST_CASE("calls that may yet end are no cycle") {
  const Rank receiver = hanging_in(calling(receive_from(1, 7)));
  CHECK(waits_of({receiver, hanging_in(calling(send_to(0, 7)))}).cycle.empty());

  const Rank from_any =
      hanging_in(calling({.function = "MPI_Recv", .members = "all", .from_any_source = true}));
  CHECK(waits_of({receiver, from_any, hanging_in(kAsleep)}).cycle.empty());
  CHECK(waits_of({receiver, from_any, receiver}).cycle == std::vector{0U, 1U});

  Rank threaded = hanging_in(kAsleep);
  threaded.threads = [](int) { return std::vector{calling(receive_from(0)), kAsleep}; };
  CHECK(waits_of({receiver, threaded}).cycle.empty());
}

TEST_CASE("counts tell a rank that has left a collective from one that has not come") {
  const auto entered = [](std::uint64_t count) {
    return MpiCounts{.collectives = {{"all", {count}}}};
  };
  MpiCall reduce = collective("MPI_Reduce");
  reduce.root = 0;
  const Waits known = waits_of({hanging_in(calling(reduce), entered(5)),
                                hanging_in(kAsleep, entered(5)), hanging_in(kAsleep, entered(4))});
  CHECK(*known.waits.at(0).waits_for == std::vector{2U});
  CHECK(known.absent == std::vector<std::string>{"rank 2 is in load (x.py:5)"});

  const Waits inferred =
      waits_of({hanging_in(calling(reduce)), hanging_in(kAsleep), hanging_in(kAsleep)});
  CHECK(*inferred.waits.at(0).waits_for == std::vector{1U, 2U});
  CHECK(inferred.waits.at(0).is_inferred);
}

TEST_CASE("libevent's copies while a rank waits over TCP are no progress") {
  const Doing waiting = calling(receive_from(1));
  const Frame copy{FrameKind::Native, "memcpy", "", "libc.so.6"};
  const auto seconds_in_place = [&](const std::string& library) {
    const Doing copying = waiting.in({FrameKind::Native, "poll_dispatch", "", library}).in(copy);
    Rank rank = repeating({{9, waiting}, {1, copying}});
    rank.ends_well = false;
    return report_of({rank}).jobs.at(0).ranks.at(0).final_wait.seconds;
  };
  CHECK(seconds_in_place("libevent_core-2.1.so.7") == Approx(4));
  CHECK(seconds_in_place("mca_btl_tcp.so") < 0.2);
}

TEST_CASE("ranks in different collectives wait for each other") {
  const Rank barrier = hanging_in(calling(collective("MPI_Barrier")));
  const Waits waits =
      waits_of({barrier, hanging_in(calling(collective("MPI_Allreduce"))), barrier});
  CHECK(*waits.waits.at(1).waits_for == std::vector{0U, 2U});
  CHECK(waits.cycle == std::vector{0U, 1U});
}
