#include "pysample/profile/mpi.hpp"

#include <random>
#include <sstream>

#include "catch.hpp"
#include "pysample/profile/recording_reader.hpp"
#include "pysample/profile/recording_writer.hpp"

using namespace pysample::profile;

TEST_CASE("any set of ranks survives its text") {
  CHECK(rank_set_text({9, 0, 2, 4, 6}) == "0-6:2,9");
  CHECK(parse_rank_set("all", 3) == RankList{0, 1, 2});
  std::mt19937 random(1);  // NOLINT(cert-msc*): the test must be repeatable.
  for (int trial = 0; trial < 500; ++trial) {
    RankList ranks;
    for (std::uint32_t rank = 0; rank < 40; ++rank) {
      if (random() % 3 != 0) ranks.push_back(rank);
    }
    REQUIRE(parse_rank_set(rank_set_text(ranks), 40) == ranks);
  }
}

TEST_CASE("a damaged set of ranks is empty") {
  CHECK(
      parse_rank_set(GENERATE("", "3-1", "0-4:0", "1,1", "0-4294967295", "8", "1,", "1x", "-1"), 8)
          .empty());
}

TEST_CASE("a call survives its attributes") {
  const MpiCall call{"Comm.Recv", "MPI_Recv", false, "1,3", {1}, {2, 3},    true,
                     true,        true,       0,     4,     0,   1ULL << 40};
  CHECK(mpi_call_of(to_attributes(call)) == call);
  CHECK(to_attributes(MpiCall()).empty());
  CHECK(mpi_call_of({{"mpi.tag", "text"}, {"mpi.root", -1}, {"mpi.method", 3}}) == MpiCall());
}

TEST_CASE("counts are written as increases, and read as the sum of all processes") {
  std::string bytes;
  RecordingWriter writer({}, [&](std::string_view chunk) { bytes += chunk; });
  const ProcessId first = writer.add_process({1}), second = writer.add_process({2});
  writer.set_mpi_counts(first, {.functions = {{"MPI_Send", {1, 8}}}, .sent = {{3, {1, 8}}}});
  writer.set_mpi_counts(first, {.functions = {{"MPI_Send", {5, 40}}}, .sent = {{3, {1, 8}}}});
  writer.set_mpi_counts(second, {.is_complete = false, .functions = {{"MPI_Send", {1, 1}}}});
  writer.finish({});
  std::istringstream input(bytes);
  RecordingReader reader(input);
  CHECK_FALSE(reader.next());
  CHECK(reader.mpi_counts() == MpiCounts{.is_complete = false,
                                         .functions = {{"MPI_Send", {6, 41}}},
                                         .sent = {{3, {1, 8}}}});
}

TEST_CASE("a method of mpi4py stands for its function in the table") {
  const std::map<std::string, std::string> expected{{"Comm.recv", "MPI_Recv"},
                                                    {"Intracomm.Split_type", "MPI_Comm_split_type"},
                                                    {"Cartcomm.Sub", "MPI_Cart_sub"},
                                                    {"Win.Wait", "MPI_Win_wait"},
                                                    {"Prequest.Wait", "MPI_Wait"},
                                                    {"File.Read_all", "MPI_File_read_all"},
                                                    {"Win.Test", ""},
                                                    {"Comm.Get_rank", ""},
                                                    {"Datatype.Free", ""},
                                                    {"Comm.", ""},
                                                    {"", ""}};
  for (const auto& [method, function] : expected) CHECK(function_of_method(method) == function);
  CHECK(is_collective(need_of("MPI_Win_free")));
  CHECK(need_of("MPI_Ibarrier") == MpiNeed::Nobody);
  CHECK(need_of("MPI_Alloc_mem") == MpiNeed::Nobody);
}
