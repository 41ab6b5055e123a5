// What is exported here is mostly read back, so these test the `import` part too.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <random>
#include <sstream>

#include "catch.hpp"
#include "pysample/export/collapsed.hpp"
#include "pysample/export/flame_graph.hpp"
#include "pysample/export/prof_file.hpp"
#include "pysample/export/pstats.hpp"
#include "pysample/import/collapsed.hpp"
#include "pysample/import/profile_file.hpp"
#include "pysample/import/pstats.hpp"
#include "pysample/profile/recording_error.hpp"

using namespace pysample::analysis;
using namespace pysample::exporting;
using namespace pysample::importing;
using namespace pysample::profile;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

std::string contents(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

CallGraph random_graph(std::mt19937_64& random) {
  const auto cost = [&] {
    return Cost{random() % 100, random() >> 20, static_cast<double>(random() % 1000) / 7, 1e3};
  };
  CallGraph graph;
  for (FunctionId id = 0; id < 20; ++id) {
    std::string name(random() % 20, '\0');
    for (char& byte : name) byte = static_cast<char>(random());
    graph.intern({name + ".py", id, name});
    graph[id].cost = cost();
    graph[id].callers[static_cast<FunctionId>(random() % (id + 1))] = cost();
  }
  return graph;
}

// An unfinished .prof file, alone in a folder.
struct Unfinished {
  Unfinished() {
    std::ostringstream bytes;
    bytes << open_recording(TEST_DATA "/version1.prof").rdbuf();
    recording = bytes.str();
    fs::create_directory(folder);
    std::ofstream(path, std::ios::binary) << unfinished_pstats() << recording;
  }
  ~Unfinished() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  fs::path folder = fs::temp_directory_path() / ("pysample-test-" + std::to_string(::getpid()));
  fs::path path = folder / "x.prof";
  std::string recording;
};

}  // namespace

TEST_CASE("pstats round trip, for names of any bytes and counts past 32 bits") {
  std::mt19937_64 random(GENERATE(range(0U, 20U)));
  const CallGraph written = random_graph(random);
  const CallGraph read = decode_pstats(encode_pstats(written));
  REQUIRE(read.functions().size() == written.functions().size());
  for (std::size_t id = 0; id < read.functions().size(); ++id) {
    CHECK(read.functions()[id].key == written.functions()[id].key);
    CHECK(read.functions()[id].cost == written.functions()[id].cost);
    CHECK((read.functions()[id].callers == written.functions()[id].callers));
  }
}

TEST_CASE("malformed marshal data is refused") {
  CHECK_THROWS_AS(decode_pstats("{(\xff\xff\xff\xff"s), RecordingError);
  CHECK_THROWS_AS(decode_pstats("{r\x05\0\0\0"s), RecordingError);
  CHECK_THROWS_AS(decode_pstats("\xfbr\0\0\0\0r\0\0\0\0"s + "0"), RecordingError);
  CHECK_THROWS_AS(decode_pstats(std::string(1'000'000, '{')), RecordingError);
}

TEST_CASE("a mutated pstats file is refused or gives a finite estimate") {
  std::mt19937_64 random(3);
  const std::string original = encode_pstats(random_graph(random));
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = original;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const double seconds = estimate_tree(decode_pstats(bytes)).totals()[0].seconds;
      REQUIRE(seconds < 1e15);
    } catch (const RecordingError&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
}

TEST_CASE("collapsed stacks round trip") {
  std::mt19937 random(5);
  const std::array<Frame, 5> frames{{{FrameKind::Python, "<module>", "a (b).py", "", 3},
                                     {FrameKind::Native, "Grid<3>::at", "", "libgrid.so"},
                                     {FrameKind::Mpi, "MPI_Bcast", "", "libmpi.so"},
                                     {FrameKind::Builtin, "<method 'sort' of 'list' objects>"},
                                     marker("[garbage collection]")}};
  CallTree tree;
  for (int line = 0; line < 300; ++line) {
    StackId stack = kEmptyStack;
    for (auto depth = random() % 9 + 1; depth > 0; --depth) {
      stack = tree.table().push(stack, tree.table().intern(frames.at(random() % frames.size())));
    }
    tree.add(stack, {1, random() + 1ULL});
  }
  std::stringstream text;
  write_collapsed(tree, [&](std::string_view part) { text << part; });
  const CallTree read = read_collapsed(text).tree;
  std::string again;
  write_collapsed(read, [&](std::string_view part) { again += part; });
  CHECK(again == text.str());
  CHECK(std::ranges::is_permutation(read.stacks().frames, frames));
}

TEST_CASE("frames that print alike share a collapsed line") {
  CallTree tree;
  StackTable& table = tree.table();
  const StackId main = table.push(0, table.intern({FrameKind::Python, "a;b", "x.py", "", 3}));
  for (const std::uint32_t line : {10, 11}) {
    tree.add(table.push(main, table.intern({FrameKind::Native, "dot", "d.c", "a.so", line})),
             Weight{1, 2});
  }
  tree.add(table.push(main, table.intern({FrameKind::Native, "[native stack cut]"})), Weight{1, 1});
  std::string text;
  write_collapsed(tree, [&](std::string_view bytes) { text += bytes; });
  CHECK(text == "a\\x3bb (x.py:3);[native stack cut] 1\na\\x3bb (x.py:3);dot (a.so) 4\n");
}

TEST_CASE("a flame graph stays bounded and says what it leaves out") {
  CallTree tree;
  const FrameId frame = tree.table().intern({FrameKind::Python, "f", "x.py"});
  StackId stack = kEmptyStack;
  for (std::size_t depth = 0; depth < kMaxStackDepth; ++depth)
    stack = tree.table().push(stack, frame);
  tree.add(stack, Weight{1, 1});
  std::string svg;
  write_flame_graph(tree, {}, [&](std::string_view bytes) { svg += bytes; });
  CHECK(svg.size() < 2'000'000);
  CHECK(svg.find("96001 narrow or deep frames are not drawn") != std::string::npos);
}

TEST_CASE_METHOD(Unfinished, "finishing replaces the dict and keeps the recording") {
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  finish_prof_file(path, {});
  CHECK(contents(path).ends_with(recording));
  CHECK(read_pstats(path).functions().front().key.name == "<module>");
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  finish_prof_file(path, {.threads = {"nobody"}});
  CHECK(contents(path) == encode_pstats_note("[pysample: no samples]") + recording);
}

TEST_CASE_METHOD(Unfinished, "a failed finish leaves only the original") {
  rlimit before{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit tiny{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tiny);
  std::string message;
  try {
    finish_prof_file(path, {});
  } catch (const std::runtime_error& error) {
    message = error.what();
  }
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);

  CHECK(message.starts_with("cannot write " + path.string()));
  CHECK(contents(path) == unfinished_pstats() + recording);
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
}
