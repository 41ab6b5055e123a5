// What was seen, and the usual rewrite, for each sign.
#include <fmt/format.h>

#include "advice.hpp"
#include "frames/frame_roles.hpp"
#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {
namespace {

constexpr const char* kWholeColumns =
    "Compute with whole columns, and use groupby for sums by key.";
constexpr const char* kColumnExample = R"(df["c"] = np.where(df["a"] > 0, df["a"] * df["b"], 0))";
constexpr const char* kWholeArrays =
    "Compute with whole arrays and slices. If each step needs the last one's result, compile the "
    "function with numba.njit.";

std::uint64_t largest_size(const Advice& advice) {
  return advice.seen.sizes.empty() ? 0 : advice.seen.sizes.rbegin()->first;
}

AdviceText text_of_piecewise(Sign sign) {
  switch (sign) {
    case Sign::Iterrows:
      return {"row-loop", "It takes a data frame's rows one by one, and makes a Series of each.",
              kWholeColumns, kColumnExample};
    case Sign::RowApply:
      return {"row-loop", "Its apply makes a Series of each row, and calls a function for it.",
              kWholeColumns, kColumnExample};
    case Sign::RowIndex:
      return {"row-loop", "It reads or writes single rows or values of a data frame.",
              kWholeColumns, kColumnExample};
    case Sign::TensorElements:
      return {
          "element-loop", "It works on a tensor's elements one by one.",
          "Compute with whole tensors. In a dataset, do so once for all items, or for each batch.",
          "y = (x - x.mean()) / x.std()"};
    case Sign::Vectorize:
      return {"element-loop", "np.vectorize calls a Python function for each element.",
              kWholeArrays, "y = np.where(x > 0, np.sqrt(x), 0)"};
    case Sign::SmallArrays:
      return {"small-calls",
              "It makes very many calls on a few numbers each, so the calls cost more than the "
              "arithmetic.",
              "Stack the items in one array, and make one call for all of them. If each step needs "
              "the last one's result, use plain floats, or compile the function with numba.njit.",
              "lengths = np.linalg.norm(points, axis=1)"};
    default:
      return {"element-loop",
              "It works on an array's elements one by one, and each becomes a Python object.",
              kWholeArrays, "b[1:-1] = (a[:-2] + a[2:]) / 2"};
  }
}

AdviceText text_of_growth(const Advice& advice) {
  const auto seen = [&](const char* what, const char* parts) {
    return fmt::format(
        "It copies all of {} each time that it adds to it, and that grows to at least {} {}.", what,
        largest_size(advice), parts);
  };
  const char* remedy = "Collect the parts in a list, and join them once, after the loop.";
  switch (advice.sign) {
    case Sign::GrowingArray:
      return {"growing-copy", seen("an array", "elements"), remedy,
              "parts.append(x)  # in the loop\na = np.hstack(parts)  # or vstack, or torch.cat"};
    case Sign::GrowingText:
      return {"growing-copy", seen("a string", "characters"), remedy,
              "parts.append(x)  # in the loop\ntext = \"\".join(parts)"};
    case Sign::GrowingList:
      return {"growing-copy", seen("a list or tuple", "items"), "Add to a list in place.",
              "items.append(x)  # or items += more"};
    default:
      return {"growing-copy", "It copies all of a table each time that it adds to it.", remedy,
              "parts.append(x)  # in the loop\ndf = pd.concat(parts)"};
  }
}

AdviceText text_of_compiling(const Advice& advice) {
  if (advice.sign == Sign::RegexCompiling)
    return {
        "recompiling", "It compiles very many regular expressions. Python keeps only the last 512.",
        "If they repeat, compile each once and keep it. Otherwise use one pattern for many cases.",
        "patterns = [re.compile(p) for p in texts]  # before the loop"};
  if (advice.sign == Sign::SourceCompiling)
    return {"recompiling", "It compiles Python source in each round of its loop.",
            "Compile it once, and pass what changes as variables. Read data with json or csv.",
            "f = eval(\"lambda x: \" + formula)  # before the loop"};
  return {
      "recompiling",
      fmt::format("It compiles in at least {} of its calls. A new function, or new types or "
                  "shapes of the arguments, are compiled anew.",
                  advice.seen.calls),
      "Define and decorate the function once, outside the loop. Pass what changes as arguments, "
      "and keep their types and shapes the same.",
      "step = jit(step)  # once\nfor p in values: step(x, p)"};
}

AdviceText text_of_collection(const Advice& advice, const std::string& share) {
  const std::string seen = fmt::format("Python's garbage collector takes {} of that time.", share);
  if (advice.sign == Sign::AskedCollection)
    return {"gc", seen, "Call gc.collect far less often, or not at all.",
            "if step % 100 == 0: gc.collect()"};
  if (advice.falls_unevenly)
    return {"gc", seen + " It runs at different steps on different ranks, so all wait for each.",
            "Turn automatic collection off, and collect at the same step on all ranks.",
            "gc.disable()  # before the loop\nif step % 100 == 0: gc.collect()"};
  return {
      "gc", seen + " It walks through the program's objects again and again.",
      "Turn it off while many objects are made, and take those that stay out of its sight. Only "
      "objects that refer to each other in a circle need it.",
      "gc.disable()  # before\ngc.freeze(); gc.enable()  # after"};
}

}  // namespace

AdviceText text_of(const Advice& advice) {
  const std::string share = percent_text(advice.sign_seconds, advice.seconds);
  switch (advice.sign) {
    case Sign::BuiltinOverArray:
      return {"element-loop",
              "One of Python's built-in functions goes through an array, and makes an object of "
              "each element.",
              "Use the array's own function.", "np.sort(a), np.argsort(a), a.sum(), a.max()"};
    case Sign::GrowingArray:
    case Sign::GrowingTable:
    case Sign::GrowingText:
    case Sign::GrowingList:
      return text_of_growth(advice);
    case Sign::ListSearch:
      return {"linear-search",
              fmt::format("It searches a list of over {} items from its start, again and again.",
                          largest_size(advice) / 2),
              "Keep the items in a set or a dict, which finds one at once. To count them, use "
              "collections.Counter.",
              "known = set(items)  # before the loop\n"
              "place = {x: i for i, x in enumerate(items)}  # for items.index(x)"};
    case Sign::SmallTasks:
      return {
          "small-calls",
          fmt::format("Planning and handing out dask's tasks takes {} of that time.", share),
          "Use fewer and larger chunks, of 10 to 100 MB, or do many items in each delayed call.",
          "x = da.from_array(a, chunks=\"auto\")"};
    case Sign::JitCompiling:
    case Sign::RegexCompiling:
    case Sign::SourceCompiling:
      return text_of_compiling(advice);
    case Sign::Compression:
      return {
          "compression",
          fmt::format("Compression takes {} of that time. It is work for the CPU, and not for "
                      "the disk.",
                      share),
          "Turn it off, use its lowest level or a fast format such as lz4 or zstd, or write "
          "less often. Measured floating-point numbers hardly shrink.",
          "np.savez(...), create_dataset(..., compression=None), gzip.open(..., compresslevel=1)"};
    case Sign::Decompression:
      return {"compression",
              fmt::format("Decompression takes {} of that time. It is work for the CPU, and not "
                          "for the disk.",
                          share),
              "Unpack the data once and keep it, or store it in a fast format such as lz4 or zstd.",
              "np.save(\"a.npy\", archive[\"a\"])  # once"};
    case Sign::Collection:
    case Sign::AskedCollection:
      return text_of_collection(advice, share);
    case Sign::PageFaults:
      return {
          "page-faults",
          fmt::format("About {} of that is system time, from page faults: the memory of "
                      "temporary arrays goes back to the kernel, and is fetched anew each time.",
                      share),
          "Reuse one array with out= and operators such as +=. Or start the program with these "
          "variables, so that it keeps its freed memory:",
          "MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=4000000000"};
    default:
      return text_of_piecewise(advice.sign);
  }
}

}  // namespace pysample::analysis
