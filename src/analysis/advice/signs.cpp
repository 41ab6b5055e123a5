#include "pysample/analysis/signs.hpp"

#include "frames/frame_roles.hpp"

namespace pysample::analysis {
namespace {

using profile::Operation;
using Operand = Operation::Operand;

// Up to this many elements, a call of NumPy or PyTorch takes longer than the work that it does.
constexpr std::uint64_t kSmallArray = 128;
// A shorter sequence is searched or copied in about the time of any other instruction.
constexpr std::uint64_t kLongSequence = 64;

bool is_any_of(std::string_view name, Words words) { return std::ranges::count(words, name) > 0; }

// The callee is like "DataFrame.append [pandas]". The last name is that behind np.r_.
bool joins_arrays(std::string_view callee) {
  const std::size_t package = callee.find(" [");
  const std::string_view name = callee.substr(0, package);
  return package != std::string_view::npos &&
         (is_any_of(name.substr(name.rfind('.') + 1),
                    {"append", "_append", "insert", "concatenate", "concat", "cat", "vstack",
                     "hstack", "dstack", "row_stack", "column_stack"}) ||
          name == "AxisConcatenator.__getitem__");
}

Sign sign_of_library(std::string_view package, std::string_view file, std::string_view name) {
  if (package == "pandas") {
    if (name == "iterrows") return Sign::Iterrows;
    if (name == "__getattr__") return Sign::Interpreting;
    if (name == "series_generator") return Sign::RowApply;
    if (name == "_setitem_with_indexer_missing") return Sign::GrowingTable;
  }
  if (package == "numpy") {
    if (name == "_vectorize_call") return Sign::Vectorize;
    if (name == "apply_along_axis") return Sign::SmallArrays;
  }
  const bool is_re = package == "re" || package == "sre_compile";
  return is_re && name == "compile" && !file.ends_with("re.py") && !file.ends_with("__init__.py")
             ? Sign::RegexCompiling
             : Sign::None;
}

// Fast formats such as lz4 and zstd are what the advice would suggest, so they are not among these.
Sign sign_of_codec(const profile::Frame& frame) {
  const bool is_codec =
      starts_with_any(frame.library, {"libz.", "libz-", "libbz2", "liblzma"}) ||
      starts_with_any(frame.name, {"deflate", "inflate", "BZ2_"}) ||
      (frame.kind == profile::FrameKind::Builtin && holds_any(frame.name, {"ompress"}) &&
       holds_any(frame.name, {"zlib.", "_bz2.", "_lzma."}));
  if (!is_codec || holds_any(frame.name, {"crc32", "adler32"})) return Sign::None;
  return holds_any(frame.name, {"inflate", "ecompress", "uncompress"}) ? Sign::Decompression
                                                                       : Sign::Compression;
}

}  // namespace

SignReader::FrameFacts SignReader::python_facts(const profile::Frame& frame) {
  const std::string_view package = package_of(frame.file), name = plain_name(frame);
  FrameFacts facts{.sign = sign_of_library(package, frame.file, name)};
  if (package == "numpy" || frame.file.starts_with("<__array_function__")) {
    facts.part = Part::Numpy;
  } else if (package == "torch") {
    if (holds_any(frame.file, {"/_tensor.py", "/functional.py"})) facts.part = Part::TorchWrapper;
  } else if (package == "pandas") {
    facts.part = name == "apply_series_generator" ? Part::PandasApply : Part::Pandas;
  } else if (package == "dask") {
    // Its subpackages hold the functions of the tasks as well as the code that makes them.
    const bool is_graph = std::ranges::count(profile::path_in_site_packages(frame.file), '/') == 1;
    facts.part = is_graph ? Part::DaskGraph : Part::Dask;
    facts.runs_task = name == "execute_task" || name == "tokenize";
  } else if (profile::path_in_site_packages(frame.file).empty() || package == "toolz") {
    facts.part = Part::Standard;
  }
  return facts;
}

SignReader::FrameFacts SignReader::native_facts(const profile::Frame& frame) {
  FrameFacts facts{.sign = sign_of_codec(frame)};
  if (frame.name == "[garbage collection]") facts.sign = Sign::Collection;
  if (frame.name == "<built-in method gc.collect>") facts.sign = Sign::AskedCollection;
  if (frame.is_in_c_library()) facts.part = Part::CLibrary;
  if (holds_any(frame.library, {"blas", "lapack", "libmkl"})) facts.part = Part::Kernel;
  return facts;
}

SignReader::Beneath SignReader::extend(profile::StackId stack) {
  const auto [parent, id] = reader_.stacks().nodes[stack];
  const FrameFacts& frame = frames_[id];
  Beneath result = stacks_[parent];
  const bool is_python = reader_.stacks().frames[id].kind == profile::FrameKind::Python;
  if (is_python && classifier_.traits(stack).is_called_by_user) {
    const bool is_driven =
        result.in_apply || result.sign == Sign::Vectorize || result.sign == Sign::SmallArrays;
    return {.driver =
                is_driven && result.driver == 0 ? classifier_.traits(parent).site : result.driver};
  }
  const bool overrides = is_collection(frame.sign) && result.sign != Sign::AskedCollection;
  // Whoever calls `zlib.compress` itself knows what that line does.
  const std::string& name = reader_.stacks().frames[id].name;
  if (reader_.stacks().frames[reader_.stacks().nodes[parent].frame].kind ==
          profile::FrameKind::Python &&
      !result.has_python && (name.ends_with("compress") || name.ends_with("compress>")))
    result.asks_for_codec = true;
  const bool is_asked = result.asks_for_codec &&
                        (frame.sign == Sign::Compression || frame.sign == Sign::Decompression);
  if ((result.sign == Sign::None && !is_asked) || overrides) result.sign = frame.sign;
  result.native = is_python ? Part::Other : frame.part;
  if (!is_python) return result;
  result.has_python = true;
  result.python = frame.part;
  result.in_apply = result.in_apply || frame.part == Part::PandasApply;
  result.in_dask = result.in_dask || frame.part == Part::Dask || frame.part == Part::DaskGraph;
  result.in_task = result.in_task || frame.runs_task;
  return result;
}

const SignReader::Beneath& SignReader::beneath(profile::StackId stack) {
  if (stack < stacks_.size()) return stacks_[stack];
  for (const profile::Frame& frame : std::span(reader_.stacks().frames).subspan(frames_.size()))
    frames_.push_back(frame.kind == profile::FrameKind::Python ? python_facts(frame)
                                                               : native_facts(frame));
  while (stacks_.size() <= stack)
    stacks_.push_back(extend(static_cast<profile::StackId>(stacks_.size())));
  return stacks_[stack];
}

const Operation* SignReader::operation_of(const profile::Sample& sample) {
  if (sample.attributes == profile::kNoAttributes) return nullptr;
  while (operations_.size() <= sample.attributes)
    operations_.push_back(profile::operation_of(reader_.attributes()[operations_.size()]));
  const Operation& operation = operations_[sample.attributes].first;
  const Site& site = classifier_.sites()[classifier_.traits(sample.stack).site];
  return operation.line != 0 && operation.line == site.line ? &operation : nullptr;
}

Sign SignReader::sign_of_frames(const Beneath& stack, const StackTraits& traits, bool holds_gil) {
  // These two also run the function that they are given, and that may be a library's.
  const bool is_runner = stack.sign == Sign::Vectorize || stack.sign == Sign::SmallArrays;
  if (is_runner) return stack.python == Part::Numpy && holds_gil ? stack.sign : Sign::None;
  // The objects that the collector walks through there are those of the tasks.
  if (stack.sign == Sign::Collection && stack.python == Part::DaskGraph) return Sign::SmallTasks;
  if (stack.sign != Sign::None) return stack.sign;
  if (stack.in_dask && holds_gil && !traits.in_io_library) {
    const bool schedules = stack.in_task
                               ? stack.python == Part::DaskGraph && !traits.in_native
                               : stack.python != Part::Other && stack.python != Part::Numpy &&
                                     stack.python != Part::Pandas;
    if (schedules) return Sign::SmallTasks;
  }
  return stack.python == Part::PandasApply && holds_gil ? Sign::Interpreting : Sign::None;
}

Sign SignReader::sign_of_growth(const Described& described, const Beneath& stack,
                                const Site& site) {
  const Operation& operation = described.first;
  if (operation.kind != Operation::Kind::Add) {
    if (!joins_arrays(site.callee)) return Sign::None;
    const bool is_array =
        operation.operand == Operand::Array || operation.operand == Operand::Tensor;
    return is_array && !operation.has_unknown_operand ? Sign::GrowingArray : Sign::GrowingTable;
  }
  if (operation.size < kLongSequence) return Sign::None;
  if (operation.operand == Operand::List) return Sign::GrowingList;
  // Python can often add to a string in place, so only a copy that is seen counts.
  return operation.operand == Operand::Text && stack.native == Part::CLibrary ? Sign::GrowingText
                                                                              : Sign::None;
}

// For an operator or a function of Python's own.
Sign SignReader::sign_of_builtin(const Described& described) {
  const auto& [operation, callee] = described;
  const bool searches = operation.kind == Operation::Kind::Contains ||
                        is_any_of(callee.name, {"index", "count", "remove"});
  if (searches && operation.operand == Operand::List && operation.size >= kLongSequence)
    return Sign::ListSearch;
  if (operation.operand == Operand::Text && is_any_of(callee.name, {"eval", "exec", "compile"})) {
    // A single loop may well compile each of many texts once.
    return operation.loops > (callee.name == "compile" ? 1 : 0) ? Sign::SourceCompiling
                                                                : Sign::None;
  }
  const bool takes_each =
      is_any_of(callee.name, {"sorted", "sum", "min", "max", "any", "all", "fsum"});
  const bool has_elements = operation.operand == Operand::Table ||
                            (operation.is_flat && operation.operand >= Operand::Array);
  return takes_each && has_elements ? Sign::BuiltinOverArray : Sign::None;
}

Sign SignReader::sign_of_arrays(const Described& described, const Beneath& stack, bool holds_gil) {
  const auto& [operation, callee] = described;
  if (operation.has_unknown_operand) return Sign::None;
  if (operation.operand == Operand::Column) return Sign::Interpreting;
  if (operation.operand == Operand::Table) return holds_gil ? Sign::RowIndex : Sign::None;
  const bool is_torch = operation.operand == Operand::Tensor;
  const bool is_numpy = operation.operand == Operand::Element ||
                        operation.operand == Operand::Array || callee.package == "numpy" ||
                        stack.python == Part::Numpy;
  if (!is_torch && !is_numpy) return Sign::None;
  if (operation.size > kSmallArray) return Sign::LargeArrays;
  // Any other function may work for long on small arguments.
  const bool is_theirs =
      stack.has_python
          ? stack.python == (is_torch ? Part::TorchWrapper : Part::Numpy)
          : operation.kind != Operation::Kind::Call || callee.package == "numpy" ||
                callee.package == "torch" ||
                (callee.package.empty() && !callee.name.empty() && operation.size <= 1);
  // NumPy lets go of the GIL for any work that takes long, and PyTorch for all of it.
  if (!is_theirs || stack.native == Part::Kernel || (!holds_gil && !is_torch)) return Sign::None;
  if (operation.size > 1) return Sign::SmallArrays;
  if (is_torch) return Sign::TensorElements;
  return operation.operand == Operand::Number ? Sign::SmallArrays : Sign::Elements;
}

Sign SignReader::sign_of(const profile::Sample& sample) {
  const StackTraits& traits = classifier_.traits(sample.stack);
  if (traits.in_startup || traits.in_mpi || traits.in_gpu_wait || !traits.has_python)
    return Sign::None;
  // A compiler may do its work on other threads, or in another program.
  if (traits.phase != 0) return Sign::JitCompiling;
  if (sample.state > profile::ThreadState::WaitingForCpu) return Sign::None;
  const Beneath& stack = beneath(sample.stack);
  if (const Sign sign = sign_of_frames(stack, traits, sample.holds_gil); sign != Sign::None)
    return sign;
  if (!traits.has_user_code || traits.in_io_library || traits.in_io_call) return Sign::None;
  if (operation_of(sample) != nullptr) {
    const Described& described = operations_[sample.attributes];
    Sign sign = described.first.grows
                    ? sign_of_growth(described, stack, classifier_.sites()[traits.site])
                    : Sign::None;
    if (sign == Sign::None && described.second.package.empty() && !stack.has_python)
      sign = sign_of_builtin(described);
    if (sign == Sign::None) sign = sign_of_arrays(described, stack, sample.holds_gil);
    // A tensor's unseen work may be a wait for the GPU.
    const bool may_wait = traits.ends_in_gap && !sample.holds_gil && is_piecewise(sign);
    return may_wait ? Sign::None : sign;
  }
  return traits.is_called_by_user && !traits.in_native && sample.holds_gil ? Sign::Interpreting
                                                                           : Sign::None;
}

LineSigns::Seen& LineSigns::Seen::operator+=(const Seen& other) {
  seconds += other.seconds;
  loops = std::max(loops, other.loops);
  // Calls are told apart within one process, so the one with the most stands for all.
  if (other.calls > calls)
    std::tie(calls, samples_by_call) = std::tie(other.calls, other.samples_by_call);
  for (const auto& [size, time] : other.sizes) sizes[size] += time;
  return *this;
}

LineSigns& LineSigns::operator+=(const LineSigns& other) {
  for (const auto& [sign, seen] : other.signs) signs[sign] += seen;
  if (loop_line == 0) loop_line = other.loop_line;
  if (!driver) driver = other.driver;
  running += other.running;
  return *this;
}

}  // namespace pysample::analysis
