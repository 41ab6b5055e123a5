#include <algorithm>
#include <sstream>

#include "catch.hpp"
#include "pysample/analysis/call_graph.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/stack_tally.hpp"
#include "pysample/profile/recording_writer.hpp"

using namespace pysample::analysis;
using namespace pysample::profile;
using namespace std::chrono_literals;

namespace {

Frame python(std::string name, std::uint32_t line = 2) {
  return {FrameKind::Python, std::move(name), "x.py", "", line, 1};
}

Frame native(std::string name, std::string library) {
  return {FrameKind::Native, std::move(name), "", std::move(library)};
}

StackId push_all(StackTable& table, const std::vector<Frame>& frames) {
  StackId stack = kEmptyStack;
  for (const Frame& frame : frames) stack = table.push(stack, table.intern(frame));
  return stack;
}

// Each sample stands for one second.
void add(CallTree& tree, const std::vector<Frame>& frames, std::uint64_t samples) {
  tree.add(push_all(tree.table(), frames), Weight{static_cast<double>(samples), samples});
}

const Function* find(const CallGraph& graph, const std::string& name) {
  for (const Function& function : graph.functions()) {
    if (function.key.name == name) return &function;
  }
  return nullptr;
}

}  // namespace

TEST_CASE("recursion counts once, and edges add up to the function's own time") {
  CallTree tree;
  add(tree, {python("main"), python("f", 3), python("f", 4), python("f", 5)}, 3);
  add(tree, {python("main"), python("f", 6)}, 2);
  const CallGraph graph = build_call_graph(tree);

  REQUIRE(graph.functions().size() == 2);
  const Function& f = *find(graph, "f");
  CHECK(f.key == FunctionKey{"x.py", 1, "f"});
  CHECK(f.cost == Cost{5, 5, 5, 5});
  CHECK(f.callers.at(0) == Cost{5, 5, 2, 5});
  CHECK(f.callers.at(1) == Cost{3, 3, 3, 3});
}

TEST_CASE("a stack ends at the outermost MPI call") {
  CallTree tree;
  add(tree,
      {python("main"),
       {FrameKind::Mpi, "MPI_Gather", "", "libmpi.so"},
       native("progress", "libpal.so"),
       {FrameKind::Mpi, "MPI_Wait", "", "libmpi.so"}},
      4);
  const CallGraph graph = build_call_graph(tree);
  CHECK(graph.functions().size() == 2);
  CHECK(find(graph, "MPI_Gather")->cost.self == 4);
}

TEST_CASE("only C library frames that trail a built-in are folded into it") {
  const Frame builtin{FrameKind::Builtin, "<built-in method time.sleep>"};
  CallTree tree;
  add(tree, {python("main"), builtin, native("nanosleep", "libc.so.6")}, 4);
  add(tree, {python("main"), builtin, native("qsort", "libc.so.6"), python("compare")}, 2);
  add(tree, {python("main"), builtin, native("sha", "libcrypto.so.3")}, 1);
  const CallGraph graph = build_call_graph(tree);

  CHECK(find(graph, builtin.name)->key == FunctionKey{"~", 0, builtin.name});
  CHECK(find(graph, builtin.name)->cost == Cost{7, 7, 4, 7});
  CHECK(find(graph, "nanosleep") == nullptr);
  CHECK(find(graph, "qsort") != nullptr);
  CHECK(find(graph, "sha") != nullptr);
}

TEST_CASE("a native function has one key, which no other library shares") {
  CallTree tree;
  add(tree, {python("main"), {FrameKind::Native, "dot", "dot.c", "a.so", 30}}, 1);
  add(tree, {python("main"), {FrameKind::Native, "dot", "dot.c", "a.so", 20}}, 1);
  add(tree, {python("main"), {FrameKind::Native, "dot", "dot.c", "b.so", 20}}, 1);
  add(tree, {python("main"), native("init", "a.so")}, 1);
  add(tree, {python("main"), native("init", "b.so")}, 1);
  const CallGraph graph = build_call_graph(tree);
  CHECK(graph.functions().size() == 5);
  CHECK(find(graph, "dot (a.so)")->key.line == 20);
  CHECK(find(graph, "dot (a.so)")->cost.self == 2);
}

TEST_CASE("several roots get a common one") {
  CallTree tree;
  add(tree, {python("main"), python("f")}, 1);
  CHECK(find(build_call_graph(tree), "[all]") == nullptr);
  add(tree, {python("worker")}, 2);
  CHECK(find(build_call_graph(tree), "[all]")->cost == Cost{3, 3, 0, 3});
}

TEST_CASE("the deepest stack that the format allows goes through") {
  std::stringstream file;
  RecordingWriter writer({.interval = 10ms}, [&](std::string_view bytes) { file << bytes; });
  const ThreadId thread = writer.add_thread({writer.add_process({}), 1, "main"});
  writer.set_sample({thread, push_all(writer.table(), std::vector(kMaxStackDepth, python("f")))});
  writer.tick(10ms);
  writer.finish({});

  RecordingReader reader(file);
  CallTree tree;
  const View view{.by_thread = true};
  Scan scan(reader, {}, view);
  scan.add(std::make_unique<StackTally>(scan, &tree));
  scan.run();
  CHECK(tree.size() == kMaxStackDepth + 2);
  CHECK(find(build_call_graph(tree), "f")->cost == Cost{1, 1, 0.01, 0.01});
}

TEST_CASE("an estimate splits a shared callee by its edges") {
  CallTree sampled;
  add(sampled, {python("main"), python("a"), python("shared")}, 3);
  add(sampled, {python("main"), python("b"), python("shared")}, 1);
  CallTree tree = estimate_tree(build_call_graph(sampled));
  const Frame shared = python("shared", 1);

  CHECK(tree.estimated);
  CHECK(tree.size() == sampled.size());
  CHECK(tree.self(push_all(tree.table(), {python("main", 1), python("a", 1), shared})).seconds ==
        Approx(3));
}

TEST_CASE("an estimate of a dense, cyclic graph is bounded and loses no time") {
  constexpr FunctionId kFunctions = 200;
  const std::uint64_t calls_from_outside = GENERATE(0, 1);
  CallGraph graph;
  for (FunctionId id = 0; id < kFunctions; ++id) {
    graph.intern({"x.py", id, "f"});
    graph[id].cost = {1, kFunctions + (id == 0 ? calls_from_outside : 0), 1, kFunctions};
    for (FunctionId caller = 0; caller < kFunctions; ++caller) {
      graph[id].callers[caller] = {1, 1, 1.0 / kFunctions, kFunctions};
    }
  }
  const CallTree tree = estimate_tree(graph);
  CHECK(tree.size() <= 100'001 + kFunctions);
  CHECK(tree.totals()[kEmptyStack].seconds == Approx(kFunctions));
}

TEST_CASE("labels name the job only when there are several") {
  const auto rank = [](const char* job, std::uint32_t number, const char* file) {
    return NamedHeader{{.placement = Placement{"", job, number}}, file};
  };
  using Labels = std::vector<std::string>;
  CHECK(label_recordings(std::vector{rank("7", 0, "a"), rank("7", 1, "b"), NamedHeader{{}, "c"}}) ==
        Labels{"rank 0", "rank 1", "c"});
  CHECK(label_recordings(std::vector{rank("7", 0, "a"), rank("8", 0, "b"), rank("8", 0, "c")}) ==
        Labels{"job 7 rank 0", "job 8 rank 0 [b]", "job 8 rank 0 [c]"});
}
